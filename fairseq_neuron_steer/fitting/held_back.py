"""How an edit does on pairs that it was not trained on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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


def summary(steering: Steering) -> str:
    """What `fit` noted in the file, for people."""
    notes, total = steering.notes, steering.ranking.order.size
    written = int(steering.tensors["neurons"].sum()) if "neurons" in steering.tensors else total
    lines = [f"{steering.method} edit of {written} of {total} neurons, from {notes['pairs']} pairs"]
    if "step" in notes:
        place = "past the wanted mean" if steering.method == "clamp" else "added"
        lines.append(f"step: {notes['step']:g} times the difference between the means, {place}")
        if not notes["acts"]:
            lines.append("no step that was tried made the wanted translations the likelier ones; try --method gated")
    elif "held_back" in notes:
        lines += _held_back_lines(notes["held_back"])
    else:
        lines.append("too few pairs to hold any back, so the edit is untested; a few hundred make a good one")
    return "\n".join(lines)


def _held_back_lines(held: Mapping[str, Any]) -> list[str]:
    lines = [
        f"on {held['pairs']} held-back pairs, plain -> edited:",
        "  chrF against the wanted translation  {:.1f} -> {:.1f}".format(*held["chrf"]),
        "  exactly the wanted translation       {} -> {}".format(*held["exact"]),
    ]
    if held["paraphrases"]:
        lines.append(f"  --to sentences translated as before  {held['unchanged']} of {held['paraphrases']}")
    labels = ("source", "plain ", "edited")
    return lines + [f"  {label}  {text}" for label, text in zip(labels, held.get("example", ()), strict=False)]
