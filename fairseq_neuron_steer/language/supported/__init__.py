"""The record of each language. A new one is a file here, and its entry in `languages.languages`."""
