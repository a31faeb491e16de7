"""The loop and its scheduling."""
