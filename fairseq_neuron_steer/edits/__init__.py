"""Settings, neurons, rankings and steering files, and how they act on a batch."""
