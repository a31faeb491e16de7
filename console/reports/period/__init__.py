"""The period report."""
