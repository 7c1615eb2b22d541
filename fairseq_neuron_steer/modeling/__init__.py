"""Models as the plugin sees them: sites, T5, and the tuned path.

Importing fairseq-fixed calls logging.basicConfig(level=DEBUG). Every route to fairseq passes here first.
"""

import logging
import os
import sys

from fairseq_neuron_steer.files.startup import importing_quickly

if "fairseq" not in sys.modules:
    # basicConfig does nothing while the root logger has a handler.
    _placeholder = logging.NullHandler()
    logging.root.addHandler(_placeholder)
    with importing_quickly():
        import fairseq  # noqa: F401
    logging.root.removeHandler(_placeholder)
elif logging.root.level == logging.DEBUG and "fairseq.models.wav2vec.wav2vec2_classification" in sys.modules:
    logging.root.setLevel(os.environ.get("LOGLEVEL", "WARNING").upper())
    logging.root.handlers[:] = [
        handler for handler in logging.root.handlers if type(handler) is not logging.StreamHandler
    ]
