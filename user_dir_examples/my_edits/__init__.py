"""A user dir that adds an edit of its own. Copy the folder, change the function, and run:

    neuron-steer translate --model google-t5/t5-small --user-dir my_edits --steer-vector blur --steer-strength 0.2

fairseq-generate and fairseq-interactive take the same three flags: importing the package loads the plugin.
"""

from torch import Tensor

from fairseq_neuron_steer import Edit, register_edit


def blur(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
    """What to add so that each token becomes its sentence's mean.

    `hidden` is [batch, tokens, width]. `editable` is [batch, tokens], and true at words and EOS: leave
    the rest out of any statistic, or a sentence would depend on the padding of its batch.
    """
    weights = editable[..., None] / editable.sum(dim=1)[:, None, None]
    return (hidden * weights).sum(dim=1, keepdim=True) - hidden


register_edit(Edit("blur", blur, site="layer"))
