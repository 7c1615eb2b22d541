"""What a trace explains: the tokens at which a sentence's translation parts from the wanted one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.examples import Example, refuse_unknown
from fairseq_neuron_steer.edits.patching import spare_pieces
from fairseq_neuron_steer.engine.requests import Request, Search
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.batching import batches
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

GREEDY = Search(beam=1)
_SENTENCES, _TOKENS = 32, 512


@dataclass(frozen=True, eq=False)
class Contrast:
    """Reading the wanted `target`, the model with no patch prefers the tokens `rivals` at `places`.

    With no `donor`, a patch is an ablation. `plain` is the source's own translation.
    """

    request: Request
    donor: Sentence | None
    plain: str
    wanted: str
    target: Sentence
    places: Tensor
    rivals: Tensor

    @property
    def source(self) -> Sentence:
        return self.request.sentence

    @property
    def tokens(self) -> Tensor:
        """Of the target, as far as the last place: the rest cannot matter."""
        return torch.tensor(self.target.tokens[: int(self.places.max()) + 1])

    @property
    def longer_words(self) -> set[int]:
        """The source's words where the donor has more pieces."""
        return {word for *_, word in spare_pieces(self.source, self.donor)} if self.donor else set()

    @property
    def size(self) -> int:
        return max(len(self.source.tokens), int(self.places.max()) + 1)


@torch.no_grad()
def contrasts_of(model: Translator, forcing: TeacherForcing, examples: Sequence[Example]) -> list[Contrast]:
    """Greedy translations are compared. A pair whose source is already translated as wanted is left out."""
    requests = list(model.requests([example.source for example in examples], search=GREEDY))
    donors = [Request(e.paraphrase, search=GREEDY) for e in examples if e.paraphrase and e.translation is None]
    results = iter(progress(model.run([*requests, *donors]), "translating", len(requests) + len(donors)))
    plain = [next(results).text for _ in requests]
    targets = [
        model.engine.targets.from_tokens(next(results).hypotheses[0]["tokens"].cpu(), example.source)
        if example.translation is None
        else forcing.sentence(example.translation, model.target_steps, example.source)
        for example in examples
    ]
    given = [target.ids for target, example in zip(targets, examples, strict=True) if example.translation]
    refuse_unknown(given, model.tgt_dict.unk(), examples[0].source.input_name, "wanted translations")
    wanted = [model.decode(torch.tensor(target.tokens)) for target in targets]
    differing = [row for row in range(len(examples)) if plain[row] != wanted[row]]
    found = {}
    for batch in progress(list(batches([len(targets[r].tokens) for r in differing], _SENTENCES, _TOKENS)), "reading"):
        rows = [differing[place] for place in batch]
        tokens = [torch.tensor(targets[row].tokens) for row in rows]
        best = torch.cat([scores.argmax(dim=1) for scores, _ in forcing.read([requests[row] for row in rows], tokens)])
        for row, own, likeliest in zip(rows, tokens, best.cpu().split(list(map(len, tokens))), strict=True):
            # A generator forces its language tag, whatever the model prefers.
            if len(places := (own != likeliest)[forcing.forced :].nonzero().flatten() + forcing.forced):
                texts = plain[row], wanted[row]
                found[row] = Contrast(
                    requests[row], examples[row].paraphrase, *texts, targets[row], places, likeliest[places]
                )
    return [found[row] for row in sorted(found)]
