"""The only code that changes an operation. It has no database, network or clock of its own."""
