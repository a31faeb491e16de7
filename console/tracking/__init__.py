"""What we do at the gateway, and what we conclude from its replies."""
