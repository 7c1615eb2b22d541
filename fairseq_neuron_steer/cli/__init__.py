"""The `neuron-steer` command: one module for each subcommand."""
