"""Taking over stuck operations from a file of CSV or JSON Lines."""
