"""What programs call. Each module here with a `blueprint` checks its own credentials."""
