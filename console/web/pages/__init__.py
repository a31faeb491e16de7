"""Each module here with a `blueprint` is a group of pages."""
