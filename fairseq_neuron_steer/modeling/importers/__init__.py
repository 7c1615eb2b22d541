"""Hugging Face models, as fairseq model folders."""
