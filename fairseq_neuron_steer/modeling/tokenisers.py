"""The tokenisers that the plugin adds to fairseq, and which ones a model folder calls for."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fairseq.data.encoders.sentencepiece_bpe import SentencepieceBPE, SentencepieceConfig
from fairseq.dataclass import FairseqDataclass

from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.formats import refuse_lfs_pointer
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.modeling.manifest import Manifest
from fairseq_neuron_steer.modeling.saved_task import DICTIONARIES
from fairseq_neuron_steer.text.alignment import CONTINUES, WORD_START
from fairseq_neuron_steer.text.casing import with_casing
from fairseq_neuron_steer.text.language_codes import two_letter_code
from fairseq_neuron_steer.text.splitting import Splitting, is_character_level

BPE_NAME = "bpecodes"
TOKENIZER_NAME, TOKENIZER_FILE = "hf_tokenizer", "tokenizer.json"
ADDED_WORDS_NAME, ADDED_WORDS_FILE = "sentencepiece_with_words", "added_words.txt"
TRUECASE_FILE = "truecase-model.{lang}"
# A space, as byte-level BPE spells it.
BYTE_SPACE = "Ġ"
# The first that a folder holds is taken, so a language's own file comes before a shared one.
SUBWORD_FILES = {
    "sentencepiece.bpe.{lang}.model": "sentencepiece",
    "bpecodes.{lang}": "bpe",
    "code.{lang}": "bpe",
    "sentencepiece.bpe.model": "sentencepiece",
    "bpecodes": "bpe",
    "code": "bpe",
    "sentence.bpe.model": "sentencepiece",
    "spm*.model": "sentencepiece",
}


@dataclass
class BpeCodesConfig(FairseqDataclass):
    bpe_codes: str = field(default="???", metadata={"help": "path to the codes"})


class BpeCodes:
    """@@ BPE from codes in fastBPE's or subword-nmt's format, with no compiler needed."""

    def __init__(self, cfg: BpeCodesConfig) -> None:
        from subword_nmt.apply_bpe import BPE

        lines = Path(cfg.bpe_codes).read_text(encoding="utf-8").rstrip("\n").split("\n")
        merges = [line.strip(" ").split(" ") for line in lines]
        for number, merge in enumerate(merges, start=1):
            if len(merge) not in (2, 3):
                raise UserError(f"{cfg.bpe_codes}, line {number}: not a BPE merge; copy the model's file again")
        # fastBPE adds a count to each merge, and marks a word's end as subword-nmt's version 0.2 does.
        version = ["#version: 0.2"] if len(merges[0]) == 3 else []
        self._bpe = BPE(io.StringIO("\n".join(version + [" ".join(merge[:2]) for merge in merges])))

    def encode(self, text: str) -> str:
        return self._bpe.segment(text)

    def decode(self, text: str) -> str:
        return (text + " ").replace(CONTINUES + " ", "").rstrip()


@dataclass
class HfTokenizerConfig(FairseqDataclass):
    hf_tokenizer: str = field(default="???", metadata={"help": "path to tokenizer.json"})


class HfTokenizer:
    """Hugging Face's tokenizer.json. Its pieces mark a word's start as sentencepiece's do, also in byte-level BPE."""

    def __init__(self, cfg: HfTokenizerConfig) -> None:
        from tokenizers import Tokenizer, decoders

        content = Path(cfg.hf_tokenizer).read_bytes()
        try:
            self._tokenizer = Tokenizer.from_buffer(content)
        except ValueError:
            raise UserError(f"{cfg.hf_tokenizer} is not a whole {TOKENIZER_FILE}; import the model again") from None
        self._is_byte_level = isinstance(self._tokenizer.decoder, decoders.ByteLevel)

    def encode(self, text: str) -> str:
        found = self._tokenizer.encode(text, add_special_tokens=False)
        if self._is_byte_level:
            return " ".join(found.tokens).replace(BYTE_SPACE, WORD_START)
        return " ".join(
            self._unknown(text[start:end]) if piece == "<unk>" else piece
            for piece, (start, end) in zip(found.tokens, found.offsets, strict=True)
        )

    def _unknown(self, typed: str) -> str:
        """An unknown piece keeps its spelling, as in sentencepiece, so that messages can name it."""
        typed = "".join(typed.split())
        return typed if typed and self._tokenizer.token_to_id(typed) is None else "<unk>"

    def decode(self, text: str) -> str:
        if not self._is_byte_level:
            return text.replace(" ", "").replace(WORD_START, " ").strip()
        decoded = self._tokenizer.decoder.decode(text.replace(WORD_START, BYTE_SPACE).split())
        # Bytes can spell a line break or a tab, which would shift every later line or field of the output.
        return re.sub(r"[^\S \xa0]", " ", decoded).strip()


class SentencepieceWithWords(SentencepieceBPE):
    """Keeps whole the added words that are listed beside the model, as transformers does."""

    def __init__(self, cfg: SentencepieceConfig) -> None:
        super().__init__(cfg)
        self._words = set(read_lines(Path(cfg.sentencepiece_model).with_name(ADDED_WORDS_FILE)))
        self._pattern = re.compile(f"({'|'.join(map(re.escape, sorted(self._words, key=len, reverse=True)))})")

    def encode(self, text: str) -> str:
        split = super().encode
        return " ".join(part if part in self._words else split(part) for part in self._pattern.split(text))

    def decode(self, text: str) -> str:
        return super().decode(" ".join(WORD_START * (piece in self._words) + piece for piece in text.split()))


def text_settings(
    folder: Path, languages: Sequence[str], side: int, dictionaries: Sequence[Any], given: Splitting
) -> dict[str, dict[str, Any] | None]:
    """fairseq's `tokenizer` and `bpe` that split text as in training: the source's for `side` 0, or the target's."""
    own, other = languages[side], languages[1 - side]
    counts = dict(zip(dictionaries[side].symbols, dictionaries[side].count, strict=False))
    if manifest := Manifest.read(folder):
        if given.truecase:
            raise UserError(
                "--truecase is for fairseq's checkpoints, and an imported model names its own steps; drop it"
            )
        bpe: dict[str, Any] | None = _bpe_settings(folder / manifest.subwords[side])
        moses = manifest.moses or bool(given.dash_splits or given.escape)
        usual = {
            "moses": moses,
            "dash_splits": True,
            "escape": True,
            "lowercase": manifest.lowercase,
            "truecase": False,
        }
        steps = SimpleNamespace(**usual | {name: value for name, value in vars(given).items() if value is not None})
    else:
        files = (
            (file, kind) for name, kind in SUBWORD_FILES.items() for file in sorted(folder.glob(name.format(lang=own)))
        )
        file, kind = next(((file, kind) for file, kind in files if file.is_file()), (None, None))
        bpe = _bpe_settings(file) if file else {"_name": "characters"} if is_character_level(counts) else None
        shared_with = other if dictionaries[0] == dictionaries[1] else None
        if given.truecase is None and not given.lowercase and (folder / TRUECASE_FILE.format(lang=own)).is_file():
            given = replace(given, truecase=True)
        with located(str(folder)):
            cased = with_casing(given.completed(counts, kind), given, counts, own, shared_with, is_source=not side)
        steps = SimpleNamespace(**vars(cased))
    casing = "lowercase" if steps.lowercase else "truecase" if steps.truecase else ""
    tokenizer: dict[str, Any] | None = {"_name": casing} if casing else None
    if steps.moses:
        tokenizer = {
            "_name": "moses" + "_normalised" * bool(manifest and manifest.moses) + f"_{casing}" * bool(casing),
            "source_lang": _moses_language(own),
            "target_lang": _moses_language(other),
            "moses_no_dash_splits": not steps.dash_splits,
            "moses_no_escape": not steps.escape,
        }
    if tokenizer and steps.truecase:
        names = TRUECASE_FILE.format(lang=own), f"dict.{own}.txt", *DICTIONARIES
        tokenizer["truecase_model"] = str(next(file for name in names for file in sorted(folder.glob(name))))
    return {"tokenizer": tokenizer, "bpe": bpe}


def remedy_for_plain_text(folder: Path) -> str:
    if manifest := Manifest.read(folder):
        (_, kind), (flag, file) = _bpe_settings(folder / manifest.subwords[0]).items()
        return f"add --bpe {kind} --{flag.replace('_', '-')} {file}"
    return (
        "put its sentencepiece model in the model folder as sentencepiece.bpe.model, "
        "or give fairseq's own commands --bpe sentencepiece --sentencepiece-model FILE"
    )


def split_by(file: Path, text: str) -> list[str]:
    """`file` is a sentencepiece model or a tokenizer.json."""
    if file.name == TOKENIZER_FILE:
        return HfTokenizer(HfTokenizerConfig(hf_tokenizer=str(file))).encode(text).split()
    return SentencepieceBPE(SentencepieceConfig(sentencepiece_model=str(file))).encode(text).split()


def _bpe_settings(file: Path) -> dict[str, Any]:
    refuse_lfs_pointer(file)
    if file.name == TOKENIZER_FILE:
        return {"_name": TOKENIZER_NAME, "hf_tokenizer": str(file)}
    if file.suffix in (".model", ".spm"):
        name = ADDED_WORDS_NAME if file.with_name(ADDED_WORDS_FILE).is_file() else "sentencepiece"
        return {"_name": name, "sentencepiece_model": str(file)}
    return {"_name": BPE_NAME, "bpe_codes": str(file)}


def _moses_language(code: str) -> str:
    return two_letter_code(code) or code.partition("_")[0]
