"""For each attribute, how plain English becomes training pairs."""
