"""The tokenisers that the plugin adds to fairseq, and which ones a model folder calls for."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairseq.data.encoders.moses_tokenizer import MosesTokenizer
from fairseq.dataclass import FairseqDataclass

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.formats import refuse_lfs_pointer
from fairseq_neuron_steer.text.alignment import CONTINUES
from fairseq_neuron_steer.text.splitting import Splitting, is_character_level

BPE_NAME = "bpecodes"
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


class Lowercase:
    def __init__(self, _cfg: Any) -> None:
        pass

    encode = staticmethod(str.lower)
    decode = staticmethod(str)


class LowercasedMoses(MosesTokenizer):
    """In the order of fairseq's recipes. Moses needs the capitals to tell where a sentence ends."""

    def encode(self, text: str) -> str:
        return super().encode(text).lower()


def text_settings(
    folder: Path, languages: Sequence[str], dictionary: Any, given: Splitting
) -> dict[str, dict[str, Any] | None]:
    """fairseq's `tokenizer` and `bpe` that split text of the first of the two `languages` as in training."""
    counts = dict(zip(dictionary.symbols, dictionary.count, strict=False))
    files = (
        (file, kind)
        for name, kind in SUBWORD_FILES.items()
        for file in sorted(folder.glob(name.format(lang=languages[0])))
    )
    file, kind = next(((file, kind) for file, kind in files if file.is_file()), (None, None))
    if file is not None:
        refuse_lfs_pointer(file)
    bpe = {
        "bpe": {"_name": BPE_NAME, "bpe_codes": str(file)},
        "sentencepiece": {"_name": "sentencepiece", "sentencepiece_model": str(file)},
        None: {"_name": "characters"} if is_character_level(counts) else None,
    }[kind]
    steps = given.completed(counts, kind)
    tokenizer: dict[str, Any] | None = {"_name": "lowercase"} if steps.lowercase else None
    if steps.moses:
        tokenizer = {
            "_name": "moses_lowercase" if steps.lowercase else "moses",
            "source_lang": languages[0].partition("_")[0],
            "target_lang": languages[1].partition("_")[0],
            "moses_no_dash_splits": not steps.dash_splits,
            "moses_no_escape": not steps.escape,
        }
    return {"tokenizer": tokenizer, "bpe": bpe}
