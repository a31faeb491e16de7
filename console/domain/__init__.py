"""Pure rules. Nothing here does I/O."""
