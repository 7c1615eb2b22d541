"""All that is read from disk, before the first request."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.fitting.neutral import packaged_neutral_text
from fairseq_neuron_steer.reports.neuron_views import load_rankings
from fairseq_neuron_steer.serving.catalogue import Catalogue
from fairseq_neuron_steer.serving.inspecting import Inspecting
from fairseq_neuron_steer.serving.schemas import Translate
from fairseq_neuron_steer.serving.translating import Translating, as_text
from fairseq_neuron_steer.text.sentences import Overlong, Sentence
from fairseq_neuron_steer.translator import Translator

_FEWEST_REFERENCE_LINES, _MOST_REFERENCE_LINES = 20, 500
# Most edits concern it, so it loads the parsers and word lists that their checks need.
_WARM_UP = "The teacher was asked by you."


@dataclass(frozen=True)
class Served:
    """The flags of `serve` that say what it offers."""

    model: ModelSource
    vectors: Sequence[str] = ()
    rankings: Sequence[str] = ()
    reference: str | None = None
    encoding: str = "utf-8"
    beam: int = Search.beam
    raw: bool = False

    def load(self) -> tuple[Translating, Inspecting]:
        model = self.model.load()
        catalogue = Catalogue(model, self.vectors, load_rankings(self.rankings, model.info))
        inspecting = Inspecting(model, catalogue, self._reference(model))
        plans = [catalogue.plan(Translate.model_validate({"text": [], "edits": {n: 1}})) for n in catalogue.sources]
        # A model that reads only pieces refuses the sentence, and then loads what it needs at its first request.
        with suppress(UserError):
            plans.append(model.plan)
            list(model.run(each for plan in plans for each in model.checker.requests([_WARM_UP], plan, Search())))
        return Translating(model, self.model, catalogue, self.beam, self.raw), inspecting

    def _reference(self, model: Translator) -> list[Sentence]:
        if self.reference is None:
            with suppress(UserError):
                if len(packaged := packaged_neutral_text(model)) >= _FEWEST_REFERENCE_LINES:
                    return packaged
            return []
        lines = as_text(list(read_lines(self.reference, self.encoding))[:_MOST_REFERENCE_LINES])
        sentences = [each for each in model.sentences(lines, self.reference, Overlong.SKIP) if each.ids]
        if not sentences:
            raise UserError(f"{self.reference} has no text; put one sentence on each line")
        return sentences
