"""@@ BPE from a `bpecodes` file in fastBPE's or subword-nmt's format, with no compiler needed."""

import io
from dataclasses import dataclass, field
from pathlib import Path

from fairseq.dataclass import FairseqDataclass

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.alignment import CONTINUES

BPE_NAME = "bpecodes"


@dataclass
class BpeCodesConfig(FairseqDataclass):
    bpe_codes: str = field(default="???", metadata={"help": "path to the codes"})


class BpeCodes:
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
