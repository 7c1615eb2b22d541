"""Sweeps, resumable jobs and their execution, here or on a cluster."""
