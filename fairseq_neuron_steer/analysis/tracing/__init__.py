"""Causal tracing: rank neurons by attribution, and confirm the ranking by patching."""
