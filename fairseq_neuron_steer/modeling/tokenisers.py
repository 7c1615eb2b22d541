"""The tokenisers that the plugin adds to fairseq, and which ones a model folder calls for."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fairseq.data.encoders.moses_tokenizer import MosesTokenizer, MosesTokenizerConfig
from fairseq.data.encoders.sentencepiece_bpe import SentencepieceBPE, SentencepieceConfig
from fairseq.dataclass import FairseqDataclass

from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.formats import refuse_lfs_pointer
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.modeling.manifest import Manifest
from fairseq_neuron_steer.modeling.saved_task import DICTIONARIES
from fairseq_neuron_steer.text.alignment import CONTINUES, WORD_START
from fairseq_neuron_steer.text.casing import Truecaser, with_casing
from fairseq_neuron_steer.text.language_codes import two_letter_code
from fairseq_neuron_steer.text.splitting import Splitting, is_character_level

BPE_NAME = "bpecodes"
TOKENIZER_NAME, TOKENIZER_FILE = "hf_tokenizer", "tokenizer.json"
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


class Lowercase:
    def __init__(self, _cfg: Any) -> None:
        pass

    encode = staticmethod(str.lower)
    decode = staticmethod(str)


class LowercasedMoses(MosesTokenizer):
    """In the order of fairseq's recipes. Moses needs the capitals to tell where a sentence ends."""

    def encode(self, text: str) -> str:
        return super().encode(text).lower()


@dataclass
class TruecaseConfig(MosesTokenizerConfig):
    truecase_model: str = field(default="???", metadata={"help": "a Moses truecasing model, or else a dictionary"})


class Truecase:
    def __init__(self, cfg: TruecaseConfig) -> None:
        try:
            self.encode = Truecaser(list(read_lines(cfg.truecase_model)))
        except ValueError:
            raise UserError(
                f"{cfg.truecase_model} is neither a Moses truecasing model nor a dictionary; copy it again"
            ) from None

    decode = staticmethod(str)


class TruecasedMoses(MosesTokenizer):
    def __init__(self, cfg: TruecaseConfig) -> None:
        super().__init__(cfg)
        self._truecase = Truecase(cfg)

    def encode(self, text: str) -> str:
        return self._truecase.encode(super().encode(text))


class NormalisedMoses(MosesTokenizer):
    """As for WMT19: quotes, dashes and full-width marks become plain ones first, and control characters go."""

    def __init__(self, cfg: Any) -> None:
        from sacremoses import MosesPunctNormalizer

        super().__init__(cfg)
        self._normaliser = MosesPunctNormalizer(
            cfg.source_lang, pre_replace_unicode_punct=True, post_remove_control_chars=True
        )

    def encode(self, text: str) -> str:
        return super().encode(self._normaliser.normalize(text))


class LowercasedNormalisedMoses(NormalisedMoses):
    """In the order of transformers."""

    def encode(self, text: str) -> str:
        return super().encode(text.lower())


def text_settings(
    folder: Path, languages: Sequence[str], side: int, dictionaries: Sequence[Any], given: Splitting
) -> dict[str, dict[str, Any] | None]:
    """fairseq's `tokenizer` and `bpe` that split text as in training: the source's for `side` 0, or the target's."""
    own, other = languages[side], languages[1 - side]
    counts = dict(zip(dictionaries[side].symbols, dictionaries[side].count, strict=False))
    if manifest := Manifest.read(folder):
        if given.truecase:
            raise UserError("--truecase is for fairseq's checkpoints, and an imported model names its own steps; drop it")
        bpe: dict[str, Any] | None = _bpe_settings(folder / manifest.subwords[side])
        moses = manifest.moses or bool(given.dash_splits or given.escape)
        usual = {"moses": moses, "dash_splits": True, "escape": True, "lowercase": manifest.lowercase, "truecase": False}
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
        "add --bpe sentencepiece --sentencepiece-model FILE, or put that file in the model folder as "
        "sentencepiece.bpe.model"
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
        return {"_name": "sentencepiece", "sentencepiece_model": str(file)}
    return {"_name": BPE_NAME, "bpe_codes": str(file)}


def _moses_language(code: str) -> str:
    return two_letter_code(code) or code.partition("_")[0]
