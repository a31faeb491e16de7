"""Each module here or below with a `blueprint` is a group of pages."""
