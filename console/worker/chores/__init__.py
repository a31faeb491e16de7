"""Each module here has `chores(workbench)`, which lists recurring work."""
