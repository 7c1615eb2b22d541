"""The Python API: load a model folder, then translate, record and steer."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from fairseq_neuron_steer.plugin import install  # first, because it imports fairseq quietly

# isort: split
import torch
from fairseq.data import encoders
from fairseq.hub_utils import GeneratorHubInterface
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_neuron_steer.checking.checker import Checker
from fairseq_neuron_steer.checking.results import FAILED, UNCHECKED, LineRequest, LineResult, Tally, Verdict
from fairseq_neuron_steer.edits.model_info import ModelInfo, site_name
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings, RunSettings
from fairseq_neuron_steer.engine.gradients import gradients_on
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing, log_probs
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.process import ignore_fairseqs_warnings
from fairseq_neuron_steer.modeling.folders import ModelFolder, import_user_dir, model_flags
from fairseq_neuron_steer.modeling.saved_task import task_settings
from fairseq_neuron_steer.modeling.sources import control_tokens, segmented
from fairseq_neuron_steer.modeling.wrapping import mix_in
from fairseq_neuron_steer.plugin.hub import Lines, SteerableHub
from fairseq_neuron_steer.records.recording import Recording
from fairseq_neuron_steer.records.writer import writing_activations
from fairseq_neuron_steer.text.sentences import Overlong, Sentence
from fairseq_neuron_steer.text.splitting import Splitting

install()

# A translation may have this many tokens for each one of its source, and this many more.
LENGTH_LIMIT = {"max_len_a": 3, "max_len_b": 10}
_HUB_KEYWORDS = {"inference_step_args", "prefix_allowed_tokens_fn"}


def steer(model: GeneratorHubInterface, *vectors: Any, **settings: Any) -> AbstractContextManager[Any]:
    """`Translator.steer` for a model from fairseq's own `from_pretrained`, which outside a block works as before."""
    return mix_in(model, SteerableHub).steer(*vectors, **settings)


class Translator(SteerableHub):
    """Wherever lines are taken, so are the results of `sentences`. Any number of threads may call it at once."""

    def __init__(
        self,
        cfg: Any,
        task: Any,
        models: Sequence[Any],
        precision: str = "fp32",
        fast_path: bool = True,
        folder: ModelFolder | None = None,
    ) -> None:
        super().__init__(cfg, task, models)
        self.folder = folder
        self._settings, self._search_defaults = RunSettings(precision, fast_path), LENGTH_LIMIT
        self._target_controls = control_tokens(self.engine.task, self.tgt_dict)
        languages = self.source_lang, self.target_lang
        translates = folder is None or folder.translates()
        self.checker = Checker(self.engine, languages, self.decode, self._can_write, self._read_target, translates)

    @classmethod
    def load(
        cls,
        model: PathLike,
        checkpoint: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        precision: str = "fp32",
        fast_path: bool = True,
        device: str | torch.device | None = None,
        user_dir: str | None = None,
        **splitting: bool | None,
    ) -> Translator:
        """Load a model folder, or a supported Hugging Face model by name, onto a GPU if there is one.

        `user_dir` is fairseq's: a package that registers an architecture, a task or an edit of your own.
        `moses`, `dash_splits`, `escape`, `lowercase` and `truecase` override what the dictionary shows of the text.
        """
        import_user_dir(user_dir)
        settings = RunSettings(precision, fast_path)
        place = _device(device, settings)
        folder = ModelFolder.find(model, checkpoint, source_lang, target_lang, Splitting(**splitting))
        with warnings.catch_warnings():
            ignore_fairseqs_warnings()
            cfg, task, models = folder.load()
        translator = cls(cfg, task, [member.to(place) for member in models], settings.precision, fast_path, folder)
        members = [file.name if checkpoint or len(models) > 1 else None for file in folder.checkpoints]
        translator.engine.origins = [model_flags(model, user_dir, checkpoint=each, **splitting) for each in members]
        return translator

    @property
    def device(self) -> torch.device:
        return next(self.models.parameters()).device

    @property
    def source_lang(self) -> str:
        return task_settings(self.task).source_lang

    @property
    def target_lang(self) -> str:
        return task_settings(self.task).target_lang

    @property
    def plan(self) -> Plan:
        """Never None, so that calls with no edit take the fast path too."""
        return super().plan or Plan()

    @property
    def info(self) -> ModelInfo:
        """The sites and fingerprint of the only model. `engine.describe()` gives those of an ensemble."""
        if len(self.models) > 1:
            raise UserError("this is an ensemble, and its members' neurons are unrelated; pick one with --checkpoint")
        return self.engine.describe()[0]

    def requests(self, lines: Lines, **fields: Any) -> Iterator[Request]:
        """A request for each line, with the edits that hold now. Keywords are the other fields of `Request`."""
        plan = self.plan
        return (Request(sentence, plan.aims(sentence), **fields) for sentence in self.sentences(lines))

    def run(self, requests: Iterable[Request]) -> Iterator[Result]:
        """A result for each request, in order, with its text. Those of `checker` are checked. Nothing is printed."""
        for (is_checked, record), alike in itertools.groupby(requests, _route):
            own: Any = alike
            yield from self.checker.run(own, bool(record)) if is_checked else map(self._decoded, self.engine.run(own))

    def _decoded(self, result: Result) -> Result:
        return replace(result, text=self.decode(result.hypotheses[0]["tokens"])) if result.hypotheses else result

    def _results(self, lines: Lines, **fields: Any) -> Iterator[Result]:
        return map(Notices(self.engine.sources).of_result, self.run(self.requests(lines, **fields)))

    def results(
        self, lines: Lines, beam: int = 5, batch_size: int | None = None, raw: bool = False, **options: Any
    ) -> Iterator[LineResult]:
        """For each line, its `text`, `status` and `reasons`, in flat memory. Keywords are fairseq's options."""
        overlong = Overlong.by_flag(options.pop("skip_invalid_size_inputs", False))
        search, lines = (
            Search(beam, batch_size, options=tuple(options.items())),
            [lines] if isinstance(lines, str) else lines,
        )
        if raw:
            return map(_unchecked, self._results(self.sentences(lines, overlong=overlong), search=search))
        results: Iterator[Any] = self.checker.run(self.checker.requests(lines, self.plan, search, overlong=overlong))
        return map(cast(Any, Notices(self.engine.sources).of_result), results)

    def translate(
        self, sentences: Any, beam: int = 5, verbose: bool = False, batch_size: int | None = None, **search: Any
    ) -> Any:
        """The text of `results` as a list, or a string for a string. Failed lines are named on standard error."""
        if verbose or search.keys() & _HUB_KEYWORDS:
            return self._sample(sentences, beam, verbose, **{key: search[key] for key in search.keys() - {"raw"}})
        translations = list(self.translate_stream(sentences, beam, batch_size, **search))
        return translations[0] if isinstance(sentences, str) else translations

    def sample(self, sentences: Any, beam: int = 1, verbose: bool = False, **search: Any) -> Any:
        """Raw, since a sample that is checked and drawn again is no longer the model's."""
        return self.translate(sentences, beam, verbose, **{"raw": True} | search)

    def translate_stream(
        self, lines: Lines, beam: int = 5, batch_size: int | None = None, **search: Any
    ) -> Iterator[str]:
        """Like `translate`, in flat memory."""
        return _texts(self.results(lines, beam, batch_size, **search))

    def decode(self, tokens: Tensor) -> str:
        text = [token for token in tokens.tolist() if token not in self._target_controls]
        return self.detokenize(self.remove_bpe(self.tgt_dict.string(text)))

    def target_pieces(self, translation: str) -> list[str]:
        """A translation, split as the target side of the training data was."""
        return segmented(translation, self.target_steps)

    def _read_target(self, translation: str, source: Sentence) -> Sentence:
        return TeacherForcing(self.engine).sentence(translation, self.target_steps, source)

    def _can_write(self, text: str) -> bool:
        return all(piece in self.tgt_dict for piece in self.target_pieces(text))

    @cached_property
    def target_steps(self) -> list[Any]:
        """The tokeniser and the BPE of the target side."""
        if self.folder is None:
            return self.engine.sources.steps
        own = OmegaConf.create(self.folder.text_settings(self.task, "target"))
        return list(filter(None, (encoders.build_tokenizer(own.tokenizer), encoders.build_bpe(own.bpe))))

    @torch.no_grad()
    def score(self, sentences: Any, targets: Any = None, **search: Any) -> Any:
        """For each sentence, the `tokens`, `positional_scores` and mean `score` of its target, under the edits.

        With no targets, of its own best translation; keywords are then those of `translate`.
        """
        if isinstance(sentences, str):
            return self.score([sentences], None if targets is None else [targets], **search)[0]
        if targets is None:
            found = self._results(sentences, search=Search(search.pop("beam", 5), options=tuple(search.items())))
            return [result.hypotheses[0] for result in found]
        pairs = zip(*self._scored(sentences, targets), strict=True)
        return [{"tokens": tokens, "positional_scores": scores, "score": scores.mean()} for tokens, scores in pairs]

    def log_probs(self, sources: Any, targets: Any) -> Any:
        """For each pair, the natural log probability of each token of its target, EOS included, under the edits.

        They are NumPy arrays; or tensors to call `backward` on, where an edit holds a tensor that requires a gradient.
        """
        if isinstance(sources, str):
            return self.log_probs([sources], [targets] if isinstance(targets, str) else targets)[0]
        with gradients_on() if torch.is_grad_enabled() else nullcontext():
            found = self._scored(sources, targets)[1]
        return found if any(each.requires_grad for each in found) else [each.float().cpu().numpy() for each in found]

    def _scored(self, sources: Lines, targets: Iterable[str]) -> tuple[list[Tensor], list[Tensor]]:
        members = [TeacherForcing(self.engine, member) for member in range(len(self.models))]
        pairs = list(self._with_targets(members[0], self.sentences(sources), targets))
        tokens = [torch.tensor(target.tokens) for _, target in pairs]
        return tokens, log_probs(members, list(self.requests([source for source, _ in pairs])), tokens)

    def _with_targets(
        self, forcing: TeacherForcing, sources: Iterable[Sentence], targets: Iterable[str]
    ) -> Iterator[tuple[Sentence, Sentence]]:
        notices = Notices(self.engine.sources)
        for source, target in itertools.zip_longest(sources, [targets] if isinstance(targets, str) else targets):
            if source is None or target is None:
                raise UserError(f"there are {'fewer' if source else 'more'} targets than sentences; give one each")
            yield notices.of_sentence(source), forcing.sentence(target, self.target_steps, source)

    def record(self, lines: Lines, path: PathLike, **settings: Any) -> None:
        """Write an activation file. Keywords are the fields of `RecordSettings`: sites, unit, subword, dtype, beam."""
        record = RecordSettings(path, **settings)
        with writing_activations(record, self.engine.describe()) as writer:
            for result in self._results(lines, record=record):
                writer.add(result.sentence.index, result.recording)

    def recordings(
        self,
        lines: Lines,
        sites: Any = "layer",
        unit: str = "word",
        subword: str = "last",
        positions: bool = True,
        targets: Iterable[str] | None = None,
        beam: int = 5,
    ) -> Iterator[Recording]:
        """For each line in order, what `record` would store, in memory: `recording[site]` is [layers, words, width].

        The decoder's sites are recorded on the line's translation, or on its entry in `targets`.
        `positions=False` removes the encoder's position embeddings; in T5, the relative bias.
        """
        record = RecordSettings(None, sites, unit, subword, beam=beam)
        nothing = Recording.blank(record, self.engine.describe())
        if targets is None:
            requests = self.requests(lines, record=record, positions=positions)
        else:
            plan, pairs = self.plan, self._with_targets(TeacherForcing(self.engine), self.sentences(lines), targets)
            requests = (Request(s, plan.aims(s), None, record, positions, target=target) for s, target in pairs)
        return (
            result.recording or nothing for result in map(Notices(self.engine.sources).of_result, self.run(requests))
        )

    def activations(self, lines: Lines, site: Any = "layer", *args: Any, **options: Any) -> Iterator[Any]:
        """`recordings` as bare arrays [layers, words, width]; for a list of sites, a dict of them for each line."""
        sites = [site_name(each) for each in ([site] if isinstance(site, str) else site)]
        _ = self.info  # refuses an ensemble
        recordings = self.recordings(lines, sites, *args, **options)
        return (each[sites[0]] if isinstance(site, str) else {s: each[s] for s in sites} for each in recordings)

    def __repr__(self) -> str:
        """Not every module, as torch would list them."""
        settings, members = task_settings(self.task), f" x {len(self.models)}" * (len(self.models) > 1)
        edits = sum(len(plan.interventions) for plan in self._own_plan.nested()) if self._own_plan else 0
        about = f"{type(self.models[0]).__name__}{members}, {settings.source_lang} -> {settings.target_lang}"
        return f"<Translator {about}, on {self.device}{f', {edits} edit' * bool(edits)}{'s' * (edits > 1)}>"


def _route(request: Request) -> tuple[bool, RecordSettings | None]:
    return (True, request.record) if isinstance(request, LineRequest) else (False, None)


def _unchecked(result: Result) -> LineResult:
    verdict = Verdict(" ".join(result.sentence.words), result.text, UNCHECKED, ["raw decoding was asked for"])
    return LineResult(**vars(result), sentences=[verdict])


def _texts(results: Iterable[LineResult]) -> Iterator[str]:
    tally = Tally()
    yield from (tally.add(result).text for result in results)
    if tally.counts[FAILED]:
        notify(f"{tally}; results() gives the reasons")


def _device(device: str | torch.device | None, settings: RunSettings) -> torch.device:
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() and settings.precision == "fp32" else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError):
        raise UserError(f"the device '{device}' is not available here; use cpu, or cuda with a GPU") from None
