"""The pages for deciding on requests."""
