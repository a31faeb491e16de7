"""The payops command. Each module here with a `command` is a subcommand."""
