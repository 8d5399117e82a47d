"""Training the scene networks."""
