"""What a line's edits ask for: attributes that can be checked, or an experiment that is left alone."""

from __future__ import annotations

import itertools
from dataclasses import replace

from fairseq_neuron_steer.checking.splitting import Part
from fairseq_neuron_steer.edits.interventions import Aims, Intervention
from fairseq_neuron_steer.edits.steering import FileEdit
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.case import Wish


def attribute_of(intervention: Intervention) -> str | None:
    return intervention.edit.steering.attribute if isinstance(intervention.edit, FileEdit) else None


def why_experiment(aims: Aims) -> str | None:
    for each, aim in aims.items():
        if not isinstance(each.edit, FileEdit):
            return "an experiment: neurons are held, patched or edited by your own code"
        if not each.edit.is_whole or aim.strength != 1:
            return f"an experiment: {each.edit.name} does not run whole at strength 1"
        if each.edit.steering.attribute is None:
            return f"{each.edit.name} names no attribute to check; fit it with --attribute"
        if each.edit.steering.attribute not in RULES:
            return f"there is no detector for {each.edit.steering.attribute}"
    return None


def refuse_contradictions(aims: Aims) -> None:
    """A line may ask for feminine at one word and masculine at another."""
    named = [(name, aim) for each, aim in aims.items() if (name := attribute_of(each)) in RULES and aim.strength > 0]
    for (one, aim), (other, other_aim) in itertools.combinations(named, 2):
        overlap = aim.words is None or other_aim.words is None or aim.words & other_aim.words
        if one != other and RULES[one].family == RULES[other].family and overlap:
            raise UserError(
                f"{one} and {other} contradict each other; drop one, choose between them on each line with "
                "--steer-inline, or add --raw to apply both unchecked"
            )


def aims_in(part: Part, aims: Aims) -> Aims:
    """A line's aims, by the words of one of its sentences."""
    own = {
        each: aim
        if aim.words is None
        else replace(aim, words=frozenset(part.words[w] for w in aim.words & part.words.keys()))
        for each, aim in aims.items()
    }
    return {each: aim for each, aim in own.items() if aim.words != frozenset()}


def wishes_in(part: Part, aims: Aims) -> dict[Wish, Aims]:
    """Each wish, with what grants it: one intervention for each member of an ensemble."""
    lengths = [len(part.protected.readable(word)) + 1 for word in part.protected.text.split(" ")]
    spans = list(itertools.starmap(range, itertools.pairwise(itertools.accumulate(lengths, initial=0))))
    wishes: dict[Wish, Aims] = {}
    for each, aim in aims.items():
        wish = Wish(
            str(attribute_of(each)), tuple(spans[word - part.lead.count(" ")] for word in sorted(aim.words or ()))
        )
        wishes[wish] = {**wishes.get(wish, {}), each: aim}
    return wishes
