"""What is going wrong at each gateway."""
