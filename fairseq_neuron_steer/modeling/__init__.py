"""Models as the plugin sees them: sites, T5, and the tuned path."""

import logging

# Importing fairseq calls logging.basicConfig(level=DEBUG), which does nothing while the root has a handler.
_placeholder = logging.NullHandler()
logging.root.addHandler(_placeholder)
try:
    import fairseq  # noqa: F401
finally:
    logging.root.removeHandler(_placeholder)
