"""What people and platforms ask for."""
