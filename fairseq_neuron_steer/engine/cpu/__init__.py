"""The fast path: beam and greedy search on the CPU, with no padding and a scheduler of its own."""
