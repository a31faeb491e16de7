"""What is going wrong at each gateway, and holding its sends."""
