"""Ways to fit a steering file."""
