"""What we read. Nothing here writes."""
