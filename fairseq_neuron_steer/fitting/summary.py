"""What `fit` noted in a steering file, for people."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from fairseq_neuron_steer.edits.steering import Steering

_WEAK, _FEWEST_TO_JUDGE = 0.7, 10


def summary(steering: Steering) -> str:
    notes, total = steering.notes, steering.ranking.order.size
    written = int(steering.tensors["neurons"].sum()) if "neurons" in steering.tensors else total
    lines = [f"{steering.method} edit of {written} of {total} neurons, from {notes['pairs']} pairs"]
    if "text" in notes:
        made = "{usable} of the text's {sentences} sentences could be used; {made} pairs were made, and then filtered"
        lines.append(made.format(**notes["text"]))
    if "step" in notes:
        place = "past the wanted mean" if steering.method == "clamp" else "added"
        lines.append(f"step: {notes['step']:g} times the difference between the means, {place}")
        if not notes["acts"]:
            lines.append("no step that was tried made the wanted translations the likelier ones; try --method gated")
    for key, title in (("held_back", "held-back pairs"), ("test_pairs", "test pairs")):
        lines += _pair_lines(notes[key], title) if key in notes else ()
    if "test" in notes:
        lines += _test_lines(notes["test"], steering.attribute)
    elif "held_back" in notes:
        lines.append("those pairs are like the ones it learnt from, so other text may fare far worse; give --test FILE")
    elif "step" not in notes:
        lines.append("too few pairs to hold any back, so the edit is untested; a few hundred make a good one")
    return "\n".join(lines)


def _pair_lines(held: Mapping[str, Any], title: str) -> Iterator[str]:
    yield f"on {held['pairs']} {title}, plain -> edited:"
    yield "  chrF against the wanted translation  {:.1f} -> {:.1f}".format(*held["chrf"])
    yield "  exactly the wanted translation       {} -> {}".format(*held["exact"])
    if held["paraphrases"]:
        yield f"  --to sentences translated as before  {held['unchanged']} of {held['paraphrases']}"
    for label, text in zip(("source", "plain ", "edited"), held.get("example", ()), strict=False):
        yield f"  {label}  {text}"


def _test_lines(test: Mapping[str, Any], attribute: str | None) -> Iterator[str]:
    yield f"on {test['sentences']} test sentences that it was not fitted on, greedy and raw:"
    if "concerned" in test:
        yield _share(f"{attribute}, of those that it concerns", test["reached"], test["concerned"])
        yield _share("and passing every check", test["passed"], test["concerned"])
        yield _share("changed, of those that it does not concern", test["unconcerned_changed"], test["unconcerned"])
    else:
        yield _share("changed", test["changed"], test["sentences"])
    faults = ", ".join(f"{kind} {count}" for kind, count in test["faults"].items())
    yield f"  failed checks in {test['changed']} changed lines: {faults}"
    if "concerned" not in test:
        why = f"no detector for {attribute} is at hand for these languages" if attribute else "it names no --attribute"
        yield f"whether it does what is wanted is not measured, since {why}; read some translations"
    elif test["concerned"] < _FEWEST_TO_JUDGE:
        yield "too few of them need the edit to judge it by; give --test more that do"
    elif test["reached"] < _WEAK * test["concerned"]:
        yield "warning: this edit is weak on new sentences; fit it on more, and more varied, --text"


def _share(label: str, count: int, total: int) -> str:
    return f"  {label:44}{count} of {total}{f' ({count / total:.0%})' if total else ''}"
