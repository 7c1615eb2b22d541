"""Steering for fairseq's hub interface: which edits a call gets, and its way to the engine."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from fairseq.hub_utils import GeneratorHubInterface
from torch import Tensor

from fairseq_neuron_steer.edits import blocks
from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RunSettings, SteeringSettings
from fairseq_neuron_steer.engine import donors
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.modeling.sources import Sample, Sources
from fairseq_neuron_steer.modeling.wrapping import mix_in
from fairseq_neuron_steer.plugin.task import Route, SteeredTask
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

Lines = Iterable[str] | Iterable[Sentence]


class SteerableHub(GeneratorHubInterface):
    """A mixin for fairseq's hub interface. Its calls take their edits when they are made, and are stock without any."""

    _settings = RunSettings()
    _search_defaults: Mapping[str, Any] = MappingProxyType({})
    # Set on the copy that `steer` yields.
    _own_plan: Plan | None = None

    @cached_property
    def engine(self) -> Engine:
        sources = Sources(mix_in(self.task, SteeredTask), self.models, [self.tokenizer, self.bpe])
        return Engine(self.task, self.models, sources, self._settings, self.cfg.generation, self._search_defaults)

    def steer(self, *vectors: Any, **settings: Any) -> AbstractContextManager[Any]:
        """A block whose edits are the default of calls in this thread or task. Blocks nest, and their edits add up.

        It yields a copy of the model, on the same weights, that has these edits in any thread and after the block.
        A vector is a `Steering`, a file, a ready file's name, a bare tensor or an `Edit`. Keywords are the
        fields of `SteeringSettings`: `topk="50%"` is `--steer-topk 50%`.
        """
        return self._block(Plan.build(SteeringSettings(vectors, **settings), self.engine.describe()))

    def steered(self, *vectors: Any, **settings: Any) -> Any:
        """The copy that `steer` yields, with no block."""
        return self._extended(Plan.build(SteeringSettings(vectors, **settings), self.engine.describe()))

    def _extended(self, plan: Plan) -> Any:
        return self.with_plan(replace(plan, outer=self._plan(blocks.innermost(self.models[0].encoder))))

    @contextmanager
    def _block(self, plan: Plan) -> Iterator[Any]:
        steered = self._extended(plan)
        encoders = tuple(model.encoder for model in self.models)
        decoders = tuple(getattr(model, "decoder", None) for model in self.models)
        with blocks.entered(blocks.Block(encoders, decoders, steered._own_plan, self._interventions)):
            yield steered

    def with_plan(self, plan: Plan) -> Any:
        """A copy on the same weights and engine that has these edits wherever it is called."""
        _ = self.engine
        twin = copy.copy(self)
        twin._own_plan = plan
        return twin

    @property
    def plan(self) -> Plan | None:
        """The edits of a call that is made here and now."""
        find = blocks.default_block if self._own_plan is None else blocks.innermost
        return self._plan(find(self.models[0].encoder))

    def _plan(self, block: blocks.Block | None) -> Plan | None:
        if block is None or block.encoders != tuple(model.encoder for model in self.models):
            return self._own_plan
        return block.plan if self._own_plan is None or self._own_plan in block.plan.nested() else self._own_plan

    def _interventions(self, plan: Plan, member: int, src_tokens: Tensor) -> Interventions:
        sources = self.engine.sources
        sentences = [sources.from_tokens(row, index) for index, row in enumerate(src_tokens.cpu())]
        requests = donors.filled(self.engine.run, [donors.split(sources, Request(s, plan.aims(s))) for s in sentences])
        return Interventions(sources.batch(src_tokens, sentences), [request.aims for request in requests], member)

    def sentences(
        self, lines: Lines, name: str = "the input", overlong: Overlong = Overlong.REFUSE, start: int = 0
    ) -> Iterator[Sentence]:
        """Split lines into words and pieces. Messages call them `name`, and `start` lines came before them."""
        items: Iterable[str | Sentence] = [lines] if isinstance(lines, str) else lines
        for index, line in enumerate(items, start):
            yield line if isinstance(line, Sentence) else self.engine.sources.from_line(line, index, name, overlong)

    def sample(self, sentences: Any, beam: int = 1, verbose: bool = False, **search: Any) -> Any:
        if self.plan is None:
            return super().sample(sentences, beam, verbose, **search)
        return self._sample(sentences, beam, verbose, **search)

    def _sample(
        self, lines: Any, beam: int, verbose: bool, skip_invalid_size_inputs: bool = False, **search: Any
    ) -> Any:
        """Through `generate`, with the words numbered as they were typed."""
        sentences = list(self.sentences(lines, overlong=Overlong.by_flag(skip_invalid_size_inputs)))
        tokens = [self.engine.sources.untagged(sentence) for sentence in sentences]
        texts = [
            self.decode(found[0]["tokens"]) for found in self._generate(tokens, sentences, beam, verbose, **search)
        ]
        return texts[0] if isinstance(lines, str) else texts

    def generate(self, tokenized_sentences: Any, *args: Any, **kwargs: Any) -> Any:
        """fairseq's token-level call, with every hypothesis and its scores."""
        if self.plan is None:
            return super().generate(tokenized_sentences, *args, **kwargs)
        if isinstance(tokenized_sentences, Tensor) and tokenized_sentences.dim() == 1:
            return self._generate([tokenized_sentences], None, *args, **kwargs)[0]
        return self._generate(tokenized_sentences, None, *args, **kwargs)

    def _generate(self, tokens: Any, sentences: Sequence[Sentence] | None, *args: Any, **kwargs: Any) -> Any:
        plan, sources = self.plan or Plan(), self.engine.sources

        def requests(sample: Sample) -> list[Request]:
            rows = zip(sample["net_input"]["src_tokens"].cpu(), sample["id"].tolist(), strict=True)
            own = (sources.from_tokens(row, index) if sentences is None else sentences[index] for row, index in rows)
            return [Request(sentence, plan.aims(sentence)) for sentence in own]

        route = Route(self.engine, requests, Notices(sources).of_result, attend=True)
        kwargs["inference_step_args"] = {**(kwargs.get("inference_step_args") or {}), "route": route}
        return super().generate(tokens, *args, **kwargs)
