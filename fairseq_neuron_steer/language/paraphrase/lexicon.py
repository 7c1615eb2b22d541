"""Word lists: the two tables derived from WordNet, and the AMR and NOMLEX lists that a user may name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike, read_lines

DATA = Path(__file__).parent / "data"
NOMINALISATIONS = "nominalisations.tsv"
NOUN_KINDS = "noun_kinds.tsv"

_AMR_ENTRY = re.compile(r'::DERIV-VERB "([^"]+)".*?::DERIV-NOUN "([^"]+)"')


class Nominalisations:
    """The nouns that name a verb's action: AMR's if it has one, else NOMLEX's, else WordNet's."""

    def __init__(self, amr: PathLike | None = None, nomlex: PathLike | None = None) -> None:
        self._named = _grouped(_read_nomlex(nomlex), nomlex, "NOMLEX") if nomlex else {}
        if amr:
            self._named |= _grouped(_read_amr(amr), amr, "AMR morph-verbalization")

    def __getitem__(self, verb: str) -> tuple[str, ...]:
        return self._named.get(verb) or tuple(_table(NOMINALISATIONS).get(verb, "").split())


def noun_kind(lemma: str) -> str | None:
    """What a noun most often means: "person" (of open gender), "man or woman", "thing" that is counted, or None."""
    return _table(NOUN_KINDS).get(lemma)


@cache
def _table(name: str) -> dict[str, str]:
    return dict(line.split("\t") for line in read_lines(DATA / name) if not line.startswith("#"))


def _read_amr(path: PathLike) -> Iterable[tuple[str, str]]:
    for line in read_lines(path):
        if entry := _AMR_ENTRY.match(line):
            yield entry[1], entry[2]


def _read_nomlex(path: PathLike) -> Iterable[tuple[str, str]]:
    for entry in re.split(r"\(NOM\s", "\n".join(read_lines(path))):
        noun, verb = re.search(r':ORTH\s+"([^"]+)"', entry), re.search(r':VERB\s+"([^"]+)"', entry)
        if noun and verb and "(VERB-NOM" in entry:  # the other types name the doer or the thing done
            yield verb[1], noun[1]


def _grouped(pairs: Iterable[tuple[str, str]], path: PathLike, kind: str) -> dict[str, tuple[str, ...]]:
    nouns: dict[str, tuple[str, ...]] = {}
    for verb, noun in pairs:
        nouns[verb] = (*nouns.get(verb, ()), noun)
    if not nouns:
        raise UserError(f"{path}: no {kind} entries; name the list as it is published (see docs/paraphrases.md)")
    return nouns
