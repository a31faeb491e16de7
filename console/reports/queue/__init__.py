"""Lists of operations."""
