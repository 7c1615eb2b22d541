"""Settings, neurons, edits, word alignment and file formats. Imports no fairseq."""
