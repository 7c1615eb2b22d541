"""fairseq's LSTM encoder, run one layer at a time so that each layer can be seen and edited."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence


class _Output(nn.Identity):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width


class LayeredLSTM(nn.Module):
    """Stands in for the encoder's fused LSTM. Its sites see [time, batch, width], padded as the source is."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder
        self.embedding_site, self.final_site = nn.Identity(), nn.Identity()
        self.input_width = encoder.lstm.input_size
        self.layers = nn.ModuleList(_Output(encoder.output_units) for _ in range(encoder.num_layers))

    def forward(self, packed: PackedSequence, state: tuple[Tensor, Tensor]) -> tuple[PackedSequence, Any]:
        lstm = self.encoder.lstm
        directions = 2 if lstm.bidirectional else 1
        x, lengths = pad_packed_sequence(packed)
        last = lengths.to(x.device) - 1
        x = self._through(self.embedding_site, x, last)
        hiddens, cells = [], []
        for layer, site in enumerate(self.layers):
            packed = pack_padded_sequence(x, lengths, enforce_sorted=False)
            own = slice(layer * directions, (layer + 1) * directions)
            weights = [weight for direction in lstm.all_weights[own] for weight in direction]
            start = [part[own] for part in state]
            data, _, cell = torch.lstm(
                packed.data, packed.batch_sizes, start, weights, True, 1, 0.0, False, directions == 2
            )
            x = self._through(site, pad_packed_sequence(packed._replace(data=data))[0], last)
            # The decoder starts from each direction's last output, so an edit reaches it there too.
            halves = x.chunk(directions, dim=-1)
            hiddens += [halves[0][last, torch.arange(len(last))], *(backward[0] for backward in halves[1:])]
            cells.append(cell[:, packed.unsorted_indices])
        x = self._through(self.final_site, x, last)
        return pack_padded_sequence(x, lengths, enforce_sorted=False), (torch.stack(hiddens), torch.cat(cells))

    def _through(self, site: nn.Module, x: Tensor, last: Tensor) -> Tensor:
        if not self.encoder.left_pad:
            return site(x)
        steps, rows = torch.arange(len(x), device=x.device)[:, None], torch.arange(len(last), device=x.device)
        left_padded = x[(steps + last + 1) % len(x), rows]
        return site(left_padded)[(steps - last - 1) % len(x), rows]


def layered(encoder: Any) -> LayeredLSTM:
    stand_in = LayeredLSTM(encoder)
    encoder.lstm.forward = stand_in.forward
    return stand_in


def feature_width(decoder: Any) -> int:
    """Of what an LSTM decoder's output layer reads."""
    is_projected = hasattr(decoder, "additional_fc") and decoder.adaptive_softmax is None
    return decoder.additional_fc.out_features if is_projected else decoder.hidden_size
