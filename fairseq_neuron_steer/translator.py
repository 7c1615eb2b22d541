"""The Python API: load a model folder, then translate, record and steer."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import fairseq_neuron_steer.modeling  # noqa: F401 (first, because it imports fairseq quietly)

# isort: split
import numpy as np
import torch
from fairseq import utils
from fairseq.hub_utils import GeneratorHubInterface
from omegaconf import open_dict
from torch import Tensor

from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings, RunSettings, SteeringSettings
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.modeling.overriding import overriding
from fairseq_neuron_steer.modeling.search import SourceLimitedSearch
from fairseq_neuron_steer.plugin import install
from fairseq_neuron_steer.plugin.driver import Driver, Sample, source_limit
from fairseq_neuron_steer.plugin.folders import ModelFolder, import_user_dir
from fairseq_neuron_steer.plugin.sources import Sources, control_tokens
from fairseq_neuron_steer.records.recording import BatchRecorder
from fairseq_neuron_steer.records.writer import ActivationWriter, writing_activations
from fairseq_neuron_steer.text.batching import batches, windows
from fairseq_neuron_steer.text.sentences import Sentence

install()

Lines = Iterable[str] | Iterable[Sentence]

# A translation may have this many tokens for each one of its source, and this many more.
LENGTH_LIMIT = {"max_len_a": 3, "max_len_b": 10}
_HUB_KEYWORDS = {"inference_step_args", "prefix_allowed_tokens_fn"}
_DECODED_ROWS = 320
_SOURCE_TOKENS_A_ROW = 32
_ENCODED_TOKENS = 1536
_LARGEST_WINDOW = 2048


class Translator(GeneratorHubInterface):
    """Wherever lines are taken, so are the results of `sentences`. One call runs at a time."""

    folder: ModelFolder | None = None

    def __init__(
        self, cfg: Any, task: Any, models: Sequence[Any], precision: str = "fp32", fast_path: bool = True
    ) -> None:
        super().__init__(cfg, task, models)
        sources = Sources(task, source_limit(task, models), [self.tokenizer, self.bpe])
        self.driver = Driver(models, sources, RunSettings(precision, fast_path))
        self._target_controls = control_tokens(task, self.tgt_dict)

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
    ) -> Translator:
        """Load a model folder, or a supported Hugging Face model by name, onto a GPU if there is one.

        `user_dir` is fairseq's: a package that registers an architecture, a task or an edit of your own.
        """
        import_user_dir(user_dir)
        settings = RunSettings(precision, fast_path)
        place = _device(device, settings)
        folder = ModelFolder.find(model, checkpoint, source_lang, target_lang)
        cfg, task, models = folder.load()
        translator = cls(cfg, task, [member.to(place) for member in models], settings.precision, fast_path)
        translator.folder = folder
        return translator

    @property
    def device(self) -> torch.device:
        return next(self.models.parameters()).device

    @property
    def info(self) -> ModelInfo:
        """The sites and fingerprint of the only model. `driver.members` has those of an ensemble."""
        if len(self.models) > 1:
            raise UserError("this is an ensemble, and its members' neurons are unrelated; pick one with --checkpoint")
        return self.driver.members[0]

    def steer(self, *vectors: Any, **settings: Any) -> Any:
        """A block inside which the model is edited. Blocks nest, and their edits add up.

        A vector is a `Steering`, a file, a ready file's name, a bare tensor or an `Edit`. Keywords are the
        fields of `SteeringSettings`: `topk="50%"` is `--steer-topk 50%`.
        """
        return self.following(Plan.build(SteeringSettings(vectors, **settings), self.driver.members))

    @contextmanager
    def following(self, plan: Plan) -> Iterator[Translator]:
        with overriding(self.driver, plan=self.driver.plan.combined(plan)):
            yield self

    def sentences(
        self, lines: Lines, name: str = "the input", skip_overlong: bool = False, start: int = 0
    ) -> Iterator[Sentence]:
        """Split lines into words and pieces. Messages call them `name`, and `start` lines came before them."""
        items: Iterable[str | Sentence] = [lines] if isinstance(lines, str) else lines
        from_line = partial(self.driver.sources.from_line, name=name, skip_overlong=skip_overlong)
        for index, line in enumerate(items, start):
            yield line if isinstance(line, Sentence) else from_line(line, index, self.driver.plan)

    def translate(
        self, sentences: Any, beam: int = 5, verbose: bool = False, batch_size: int | None = None, **search: Any
    ) -> Any:
        """One translation for each sentence, or a string for a string. Keywords are fairseq's generation options."""
        lines = self.sentences(sentences, skip_overlong=search.pop("skip_invalid_size_inputs", False))
        if verbose or search.keys() & _HUB_KEYWORDS:
            hypotheses = self.generate([self.driver.sources.tokens(s) for s in lines], beam, verbose, **search)
            translations = [self.decode(found[0]["tokens"]) for found in hypotheses]
        else:
            translations = list(self.translate_stream(lines, beam, batch_size, **search))
        return translations[0] if isinstance(sentences, str) else translations

    def sample(self, sentences: Any, beam: int = 1, verbose: bool = False, **search: Any) -> Any:
        return self.translate(sentences, beam, verbose, **search)

    def translate_stream(
        self, lines: Lines, beam: int = 5, batch_size: int | None = None, **search: Any
    ) -> Iterator[str]:
        """Like `translate`, in flat memory. Take the results inside the steering block."""
        return map(self.decode, self.translate_tokens(lines, beam, batch_size, **search))

    def translate_tokens(
        self,
        lines: Lines,
        beam: int = 5,
        batch_size: int | None = None,
        dump: ActivationWriter | None = None,
        **search: Any,
    ) -> Iterator[Tensor]:
        """The best hypothesis for each line in order, as token ids with EOS. `dump` gets the activations."""
        if beam < 1 or (batch_size is not None and batch_size < 1):
            raise UserError("the beam and the batch size must be at least 1")
        generator = self._generator(beam, search)
        size = batch_size or max(1, min(_DECODED_ROWS // beam, _DECODED_ROWS // 2))
        tokens = size * _SOURCE_TOKENS_A_ROW * (2 if batch_size else 1)
        nothing = torch.tensor([generator.eos])
        for window in windows(self.sentences(lines), 4 * size if size > 1 else 1, _LARGEST_WINDOW if size > 1 else 1):
            best: dict[Sentence, Tensor] = {}
            for sample, batch in self.samples(window, size, tokens):
                limited = SourceLimitedSearch(generator.search, generator)
                with overriding(generator, search=limited, should_set_src_lengths=True):
                    results, recorded = self.driver.generate(
                        self.task.inference_step, generator, sample, batch, dump.settings if dump else None
                    )
                best |= {sentence: found[0]["tokens"].cpu() for sentence, found in zip(batch, results, strict=True)}
                if dump is not None and recorded is not None:
                    dump.add(recorded)
            if dump is not None:
                dump.lines = window[-1].index + 1
            yield from (best.get(sentence, nothing) for sentence in window)

    def decode(self, tokens: Tensor) -> str:
        text = [token for token in tokens.tolist() if token not in self._target_controls]
        return self.detokenize(self.remove_bpe(self.tgt_dict.string(text)))

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """fairseq's token-level call, with every hypothesis and its scores, under the current edits."""

        def step(stock: Any, generator: Any, _models: Any, sample: Sample, **options: Any) -> Any:
            rows = zip(sample["net_input"]["src_tokens"].cpu(), sample["id"].tolist(), strict=True)
            sentences = [self.driver.sources.from_tokens(row, index, self.driver.plan) for row, index in rows]
            return self.driver.generate(stock, generator, sample, sentences, attend=True, **options)[0]

        with overriding(self.task, inference_step=partial(step, partial(type(self.task).inference_step, self.task))):
            return super().generate(*args, **kwargs)

    def record(self, lines: Lines, path: PathLike, **settings: Any) -> None:
        """Write an activation file. Keywords are the fields of `RecordSettings`: sites, unit, subword and dtype."""
        with writing_activations(RecordSettings(path, **settings), self.driver.members) as writer:
            for window in windows(self.sentences(lines), _LARGEST_WINDOW, _LARGEST_WINDOW):
                for recorded in self.recorded_batches(window, writer.settings):
                    writer.add(recorded)
                writer.lines = window[-1].index + 1

    def activations(
        self, lines: Lines, site: str = "layer", unit: str = "word", subword: str = "last"
    ) -> Iterator[np.ndarray]:
        """For each line in order, what `record` would store: [layers, words, width]."""
        settings = RecordSettings(None, [site], unit, subword)
        layers, width = self.info.shape(settings.sites[0])
        nothing = np.zeros((0, layers, width), np.float32)
        for window in windows(self.sentences(lines), 512, 512):
            rows: dict[Sentence, np.ndarray] = {}
            for recorded in self.recorded_batches(window, settings):
                (values,) = recorded.arrays()[0].values()
                rows |= zip(recorded.sentences, np.split(values, np.cumsum(recorded.counts)[:-1]), strict=True)
            yield from (rows.get(sentence, nothing).transpose(1, 0, 2) for sentence in window)

    def recorded_batches(self, sentences: Sequence[Sentence], settings: RecordSettings) -> Iterator[BatchRecorder]:
        for sample, batch in self.samples(sentences, _ENCODED_TOKENS, _ENCODED_TOKENS):
            yield self.driver.record(sample, batch, settings)

    def samples(
        self, sentences: Sequence[Sentence], max_sentences: int, max_tokens: int
    ) -> Iterator[tuple[Sample, list[Sentence]]]:
        """fairseq samples of like length on the model's device, each with its sentences in the order of its rows."""
        for batch in batches(sentences, max_sentences, max_tokens):
            sample, ordered = self.driver.sources.collate(batch)
            yield utils.apply_to_sample(lambda tensor: tensor.to(self.device), sample), ordered

    def _generator(self, beam: int, search: dict[str, Any]) -> Any:
        options = copy.deepcopy(self.cfg.generation)
        if unknown := [name for name in search if name not in options]:
            raise UserError(f"'{unknown[0]}' is not one of fairseq's generation options; check its spelling")
        with open_dict(options):
            for name, value in (LENGTH_LIMIT | search | {"beam": beam}).items():
                options[name] = value
        return self.task.build_generator(self.models, options)


_TRANSLATORS: weakref.WeakKeyDictionary[GeneratorHubInterface, Translator] = weakref.WeakKeyDictionary()


@contextmanager
def steer(model: GeneratorHubInterface, *vectors: Any, **settings: Any) -> Iterator[GeneratorHubInterface]:
    """`Translator.steer` for a model from fairseq's own `from_pretrained`, which is as it was after the block."""
    with ExitStack() as stack:
        translator = model
        if not isinstance(model, Translator):
            if model not in _TRANSLATORS:
                _TRANSLATORS[model] = Translator(model.cfg, model.task, list(model.models))
            translator = _TRANSLATORS[model]
            stack.enter_context(overriding(model, sample=translator.sample, generate=translator.generate))
        stack.enter_context(translator.steer(*vectors, **settings))
        yield model


def _device(device: str | torch.device | None, settings: RunSettings) -> torch.device:
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() and settings.precision == "fp32" else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError):
        raise UserError(f"the device '{device}' is not available here; use cpu, or cuda with a GPU") from None
