"""Compare a model, as this project imports it, with transformers: tokens, hidden states, logits and translations.

    python scripts/evaluation/imported_model.py Helsinki-NLP/opus-mt-en-de [-s en -t de] [--input FILE] [--folder DIR]

It needs transformers, prints a Markdown table, and fails if a row does.
"""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.modeling.sources import control_tokens

LINES = (
    "The bridge was closed by the city after a lorry hit one of its pillars.",
    "Good morning!",
    "“Don't pay €3.50 for a well-known café's tea,” she said … twice.",
    "Können Sie mir sagen, wie spät es ist?",
)
# Of the largest value in a tensor. float32 sums in another order differ by far less, and a wrong weight by far more.
TOLERANCE = 2e-4


@dataclass(frozen=True)
class Row:
    check: str
    result: str
    passed: bool


class Comparison:
    """Every number of a token comes from the original's tokeniser, by the token's spelling."""

    def __init__(self, ours: Translator, name: str, longest: int = 40) -> None:
        name, _, revision = name.partition("@")
        options = {"revision": revision or None, "trust_remote_code": False}
        self.ours, self.longest = ours, longest
        self.theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32, **options).eval()
        self._kind = self.theirs.config.model_type
        self._tokenizer = self._target_tokenizer = tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, **options
        )
        if self._kind == "fsmt":
            # Its tokeniser only knows how to split the source.
            files = tokenizer.tgt_vocab_file, tokenizer.src_vocab_file, tokenizer.merges_file
            languages = [tokenizer.tgt_lang, tokenizer.src_lang]
            self._target_tokenizer = type(tokenizer)(languages, *files, do_lower_case=tokenizer.do_lower_case)
        source_tokens = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
        target_tokens = self._target_tokenizer.get_vocab() if self._kind == "fsmt" else source_tokens
        self._source_ids = self._numbers(ours.src_dict, source_tokens)
        self._target_ids = self._numbers(ours.tgt_dict, getattr(tokenizer, "target_encoder", target_tokens))
        self._forcing = TeacherForcing(ours.engine)
        self._forced = self._target_ids[self._forcing.target([])[:-1]].tolist()
        self.tags = [ours.src_dict[token] for token in next(ours.sentences("a")).tokens[:1]]
        self.tags = [tag for tag in self.tags if ours.src_dict.index(tag) in ours.engine.sources.controls]
        self.tags += [ours.tgt_dict[token] for token in self._forcing.target([])[:-1]]
        self._prefix = ""
        if self._kind in ("m2m_100", "mbart"):
            tokenizer.src_lang, tokenizer.tgt_lang = (tag.strip("_") for tag in self.tags)
        elif self._kind == "marian":
            self._prefix = "".join(f"{tag} " for tag in self.tags)
        elif self._kind == "t5":
            task = f"translation_{ours.task.cfg.source_lang}_to_{ours.target_lang}"
            self._prefix = self.theirs.config.task_specific_params[task]["prefix"]

    def _numbers(self, dictionary: Any, tokens: dict[str, int]) -> Tensor:
        """-1 for the rows that have no token."""

        def spelt(symbol: str) -> str:
            if self._kind == "fsmt" and symbol not in dictionary.symbols[:4]:
                return symbol.removesuffix("@@") if symbol.endswith("@@") else f"{symbol}</w>"
            return symbol.replace("▁", "Ġ") if self._kind == "bart" else symbol

        return torch.tensor([tokens.get(spelt(symbol), -1) for symbol in dictionary.symbols])

    def sources(self, line: str) -> tuple[list[int], list[int]]:
        """Our tokens and theirs."""
        tokens = [*getattr(self.ours.models[0].encoder, "task_prefix", ()), *next(self.ours.sentences(line)).tokens]
        return self._source_ids[tokens].tolist(), self._tokenizer(self._prefix + line).input_ids

    def targets(self, line: str) -> tuple[list[int], list[int]]:
        ours = self._target_ids[self._forcing.target(self.ours.target_pieces(line))].tolist()
        theirs = self._target_tokenizer(text_target=line).input_ids
        # BART writes <s> only where its config forces that.
        return ours, theirs[self._kind == "bart" and not self._forced :]

    @torch.no_grad()
    def differences(self, line: str) -> dict[str, float]:
        """With the line as its own translation."""
        sentence, network = next(self.ours.sentences(line)), self.ours.models[0]
        previous = self._forcing.target(self.ours.target_pieces(line)).roll(1)
        inputs = self.ours.engine.sources.collate([sentence], self.ours.device)["net_input"]
        ours, logits = _with_states(
            network.encoder, network.decoder, network, **inputs, prev_output_tokens=previous[None]
        )
        start = self.theirs.generation_config.decoder_start_token_id
        shifted = [start, *self._target_ids[previous[1:]].tolist()]
        inputs = {"input_ids": torch.tensor([self.sources(line)[1]]), "decoder_input_ids": torch.tensor([shifted])}
        base = getattr(self.theirs, "model", self.theirs)
        theirs, wanted = _with_states(base.encoder, base.decoder, self.theirs, **inputs, use_cache=False)
        (recorded,) = self.ours.activations([sentence], unit="token")
        pieces = [states[-1 - len(sentence.ids) : -1] for states in theirs[: len(recorded)]]
        named = self._target_ids >= 0
        return {
            "hidden states, every layer of both stacks": _gap(ours, theirs),
            "recorded activations": _gap(torch.from_numpy(recorded.copy()), pieces),
            "logits": _gap([logits[:, named]], [wanted[:, self._target_ids[named]]]),
            "log probabilities": _gap(
                [logits.log_softmax(1)[:, named]], [wanted.log_softmax(1)[:, self._target_ids[named]]]
            ),
        }

    def translations(self, model: Translator, lines: Sequence[str], beam: int) -> list[tuple[list[int], str]]:
        search = Search(beam, max_len_b=self.longest, options=(("max_len_a", 0),))
        results = model.run(model.requests(lines, search=search))
        return [(self._target_ids[result.hypotheses[0]["tokens"]].tolist(), result.text) for result in results]

    def their_translation(self, line: str, beam: int) -> tuple[list[int], str]:
        """Under fairseq's rules of search, whatever the model's generation config prefers."""
        own = self.theirs.generation_config
        pad, eos = self._tokenizer.pad_token_id, self._target_ids[self.ours.tgt_dict.eos()].item()
        forced = self._forced[0] if self._kind in ("m2m_100", "mbart") else own.forced_bos_token_id

        def fairseqs_rules(tokens: Tensor, scores: Tensor) -> Tensor:
            is_eos, step = torch.arange(scores.shape[1]) == eos, tokens.shape[1] - 1
            banned = ~is_eos if step >= self.longest else is_eos & (step == 0)
            return scores.masked_fill(banned, -math.inf).index_fill(1, torch.tensor(pad), -math.inf)

        plain = {"min_length": 0, "no_repeat_ngram_size": 0, "forced_eos_token_id": None, "renormalize_logits": False}
        plain |= {"do_sample": False, "repetition_penalty": 1.0, "length_penalty": 1.0, "early_stopping": beam > 1}
        tokens = self.theirs.generate(
            torch.tensor([self.sources(line)[1]]),
            num_beams=beam,
            max_length=self.longest + 2,
            forced_bos_token_id=forced,
            logits_processor=[fairseqs_rules],
            **plain,
        )[0, 1:].tolist()
        # fairseq shows <unk>, which skip_special_tokens would drop.
        hidden = self._target_ids[list(control_tokens(self.ours.task, self.ours.tgt_dict))].tolist()
        written = [token for token in tokens if token not in hidden]
        return tokens, self._tokenizer.decode(written, clean_up_tokenization_spaces=False)

    def rows(self, lines: Sequence[str], beam: int = 4) -> Iterator[Row]:
        lines = [" ".join(line.split()) for line in lines if line.strip()]
        for check, pairs in (("source tokens", map(self.sources, lines)), ("target tokens", map(self.targets, lines))):
            yield _agreement(check, [ours == theirs for ours, theirs in pairs])
        gaps = list(map(self.differences, lines))
        for check in gaps[0]:
            worst = max(each[check] for each in gaps)
            yield Row(check, f"within {worst:.0e} of the largest value", worst < TOLERANCE)
        plain = Translator(self.ours.cfg, self.ours.task, list(self.ours.models), fast_path=False)
        for size in (1, beam):
            theirs = [self.their_translation(line, size) for line in lines]
            for way, model in (("fast path", self.ours), ("fairseq's generator", plain)):
                pairs = zip(self.translations(model, lines, size), theirs, strict=True)
                yield _agreement(f"beam {size}, {way}", [_is_same(*pair) for pair in pairs])


def _is_same(ours: tuple[list[int], str], theirs: tuple[list[int], str]) -> bool:
    """The tokenisers put spaces around special tokens in ways of their own."""
    space = "" if "<" in theirs[1] else " "
    return ours[0] == theirs[0] and space.join(ours[1].split()) == space.join(theirs[1].split())


def _agreement(check: str, same: Sequence[bool]) -> Row:
    others = [str(number) for number, is_same in enumerate(same, start=1) if not is_same]
    return Row(
        check, f"{sum(same)} of {len(same)} lines equal" + f" (not {', '.join(others[:9])})" * bool(others), all(same)
    )


def _with_states(encoder: Any, decoder: Any, model: Any, **inputs: Any) -> tuple[list[Tensor], Tensor]:
    """For one sentence, the output of each layer [tokens, width], and the logits."""
    states: list[Tensor] = []

    def keep(_layer: Any, _inputs: Any, output: Any) -> None:
        states.append((output[0] if isinstance(output, tuple) else output).flatten(0, 1).clone())

    with ExitStack() as hooks:
        for stack in (encoder, decoder):
            for layer in stack.block if hasattr(stack, "block") else stack.layers:
                hooks.enter_context(layer.register_forward_hook(keep))
        return states, model(**inputs)[0][0]


def _gap(ours: Any, theirs: Sequence[Tensor]) -> float:
    gaps = [(one - other).abs().max() / other.abs().max() for one, other in zip(ours, theirs, strict=True)]
    return torch.stack(gaps).nan_to_num(math.inf).max().item()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="a Hugging Face name, with any @REVISION, or a folder of save_pretrained")
    parser.add_argument("--folder", help="what import-model made of it (default: import it into the cache)")
    parser.add_argument("-s", "--source-lang")
    parser.add_argument("-t", "--target-lang")
    parser.add_argument("--input", help="lines of text (default: four of its own)")
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--max-length", type=int, default=40, help="of a translation, in tokens")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    with failures_reported():
        ours = Translator.load(args.folder or args.name, None, args.source_lang, args.target_lang, device="cpu")
        comparison, passed = Comparison(ours, args.name, args.max_length), True
        print(f"Tags: {' '.join(comparison.tags) or 'none'}\n\n| check | result | |\n| --- | --- | --- |")
        for row in comparison.rows(list(read_lines(args.input)) if args.input else LINES, args.beam):
            print(f"| {row.check} | {row.result} | {'ok' if row.passed else 'FAILED'} |")
            passed &= row.passed
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
