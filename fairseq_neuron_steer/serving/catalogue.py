"""The edits and rankings that a server loads at its start. A request can name these, and never a file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairseq_neuron_steer.edits.aiming import WordNumbers
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.edits.ready import is_ready_name, ready_files
from fairseq_neuron_steer.edits.settings import SteeringSettings, finite_number
from fairseq_neuron_steer.edits.steering import FileEdit
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.serving.schemas import Translate
from fairseq_neuron_steer.text.ranges import parse_range
from fairseq_neuron_steer.translator import Translator

_NEURON = re.compile(r"(?:([a-z-]+)/)?([0-9]{1,9}):([0-9]{1,9})")


class Catalogue:
    """The ready edits that fit the model, and `vectors`. `sources` has what --steer-vector takes for each name."""

    def __init__(self, model: Translator, vectors: Sequence[str], rankings: Mapping[str, Ranking]) -> None:
        self.info = model.info
        self.sources = {name: name for name in ready_files(self.info) if is_ready_name(name)}
        self._plans = {name: self._load(name) for name in self.sources}
        own: set[str] = set()
        for vector in dict.fromkeys(vectors):
            plan = self._load(vector)
            (name,) = plan.names
            if name in own or re.search(r"[\s=,;@]", name):
                raise UserError(f"{vector}: an edit needs a name of its own, without spaces or = , ; @; rename it")
            own.add(name)
            self.sources[name], self._plans[name] = vector, plan
        for name, ranking in rankings.items():
            self.info.check(name, ranking.site, ranking.shape, ranking.fingerprint)
        self.rankings = dict(rankings)
        for name, plan in self._plans.items():
            if isinstance(edit := plan.interventions[0].edit, FileEdit):
                self.rankings.setdefault(name, edit.steering.ranking)

    def _load(self, vector: str) -> Plan:
        return Plan.build(SteeringSettings(vector), [self.info])

    def plan(self, asked: Translate) -> Plan:
        """Each edit is a plan of its own, since each has its own words."""
        plan = None
        for name, choice in asked.edits.items():
            if name not in self._plans:
                known = f"choose from {', '.join(self._plans)}, or " if self._plans else ""
                raise UserError(f"edits: '{name}' is not loaded; {known}start the server with --steer-vector FILE")
            with located(f"edits.{name}"):
                if choice.words is not None and len(choice.words) != len(asked.text):
                    raise UserError(f"words has {len(choice.words)} lists for {len(asked.text)} lines; give one each")
                amount = finite_number(choice.strength)
            scaled = [replace(each, amount=amount) for each in self._plans[name].interventions]
            plan = Plan(scaled, None if choice.words is None else WordNumbers(choice.words), outer=plan)
        with located("clamps"):
            for neuron in asked.clamps:
                self.neuron(neuron)
            return replace(Plan.build(SteeringSettings(set=asked.clamps), [self.info]), outer=plan)

    def neuron(self, name: str) -> tuple[str, int]:
        """Its site and id. NEURONS in full could name a file."""
        if not (match := _NEURON.fullmatch(name)):
            raise UserError(f"'{name}' is not one neuron; write layer:unit or site/layer:unit, as in 2:117")
        site = match[1] or DEFAULT_SITE
        layers, width = self.info.shape(site)
        return site, parse_range(match[2], "layer", layers)[0] * width + parse_range(match[3], "unit", width)[0]
