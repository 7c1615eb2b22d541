"""Activation files: recording, reading and exporting."""
