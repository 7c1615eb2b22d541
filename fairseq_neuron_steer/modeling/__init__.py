"""Models as the plugin sees them: the wrapped encoder, its sites, T5, and model folders."""

import logging

# Importing fairseq-fixed calls logging.basicConfig(level=DEBUG), which does nothing while the root has a handler.
_placeholder = logging.NullHandler()
logging.root.addHandler(_placeholder)
try:
    import fairseq  # noqa: F401
finally:
    logging.root.removeHandler(_placeholder)
