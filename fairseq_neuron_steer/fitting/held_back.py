"""How an edit does on pairs that it was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import CHRF

from fairseq_neuron_steer.analysis.examples import Example
from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.fitting.frozen_model import GREEDY, aimed_at, greedy
from fairseq_neuron_steer.translator import Translator

_LONGEST_EXAMPLE = 16


def assess(model: Translator, steering: Steering, held: Sequence[Example]) -> dict[str, Any]:
    """Greedy translations of the sources, plain and edited, beside the wanted ones."""
    sources = [example.source for example in held]
    paraphrases = [example.paraphrase for example in held if example.paraphrase is not None]
    plain = [result.text for result in greedy(model, sources + paraphrases)]
    steered = model.steered(steering)
    aimed = [
        aimed_at(request, e.words) for request, e in zip(steered.requests(sources, search=GREEDY), held, strict=True)
    ]
    edited = [result.text for result in model.run([*aimed, *steered.requests(paraphrases, search=GREEDY)])]
    before, after, own = plain[: len(held)], edited[: len(held)], iter(plain[len(held) :])
    wanted = []
    for example in held:
        of_paraphrase = "" if example.paraphrase is None else next(own)
        wanted.append(example.translation or of_paraphrase)
    shown = next((row for row, source in enumerate(sources) if len(source.words) <= _LONGEST_EXAMPLE), 0)
    return {
        "pairs": len(held),
        "chrf": [CHRF().corpus_score(lines, [wanted]).score for lines in (before, after)],
        "exact": [sum(map(str.__eq__, lines, wanted)) for lines in (before, after)],
        "paraphrases": len(paraphrases),
        "unchanged": sum(map(str.__eq__, plain[len(held) :], edited[len(held) :])),
        "example": [" ".join(sources[shown].words), before[shown], after[shown]],
    }
