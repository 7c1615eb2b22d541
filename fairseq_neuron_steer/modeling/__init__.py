"""Models as the plugin sees them: sites, T5, and the tuned path."""
