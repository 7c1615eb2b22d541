"""Linear probes of what words' activations hold, and the rankings of neurons that follow from them."""
