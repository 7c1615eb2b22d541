"""Sentences, their words, and which word each piece belongs to."""
