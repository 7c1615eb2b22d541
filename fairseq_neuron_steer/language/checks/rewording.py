"""The words that an edit changed although its attribute does not touch them, and a way back to the plain ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.german_conjugation import du_form
from fairseq_neuron_steer.language.checks.german_forms import ADDRESS_WORDS, ARTICLES, FUNCTION_WORDS, are_related

# Each with the space before it.
_TOKEN = re.compile(r"\s*(?:\[\d+\]|\d+(?:[.,]\d+)*|\w+(?:[-'’]\w+)*|\S)")
# Another voice often takes another verb, and a woman another noun. Any other new word has proved to be a mistake.
_MOST_WORDS = {"voice": 3, "gender": 1}
_YOU = "Sie"
_SECOND_PERSON = re.compile(r"[a-zäöüß]+[sßz]t")


class Rewording:
    """For one plain German translation, under edits of these families of attributes."""

    def __init__(self, plain: str, families: Collection[str]) -> None:
        self._plain, self._changes_address = _TOKEN.findall(f" {plain}"), "address" in families
        self._before_sie = {word.lower() for word in re.findall(r"(\w+) Sie\b", plain)}
        self.is_only_address = set(families) == {"address"}
        self._free = {word for family in families for word in FUNCTION_WORDS[family].split()}
        self._most = max((_MOST_WORDS.get(family, 0) for family in families), default=0)
        self._reorders = "voice" in families
        # Another gender has as many articles, though they are other ones.
        self._counts_articles = set(families) == {"gender"}
        self._most += self._reorders * (len(self._plain) // 15)

    def words(self, text: str) -> tuple[list[str], list[str]]:
        """The plain translation's that `text` lacks in any form, and those that it adds."""
        before, after = (Counter(self._bound(tokens)) for tokens in (self._plain, _TOKEN.findall(text)))
        lost, added = list((before - after).elements()), []
        for word in (after - before).elements():
            twin = next((each for each in lost if self._may_become(each, word)), None)
            added.append(word) if twin is None else lost.remove(twin)
        return [word for word in lost if not (self._changes_address and word == _YOU)], added

    def _may_become(self, plain: str, edited: str) -> bool:
        """A change of address alone inflects no word but the verbs of the second person."""
        if not self.is_only_address or edited.endswith(plain) or plain.endswith(edited):
            return are_related(plain, edited)
        is_command = plain in self._before_sie and edited.removesuffix("e") == du_form(plain, True).removesuffix("e")
        return is_command or edited == du_form(plain) or plain in (du_form(edited), du_form(edited, True))

    def faults(self, lost: Sequence[str], added: Sequence[str]) -> Iterator[Fault]:
        if max(len(lost), len(added)) > self._most or (len(lost) != len(added) and not self._reorders):
            yield Fault("reworded", f"'{' '.join(lost[:5])}' became '{' '.join(added[:5])}'")

    def _bound(self, tokens: Sequence[str]) -> list[str]:
        """Any form of address counts as one word, which a command may lose."""
        words = [word for word in map(_key, tokens) if word[0].isalpha()]
        articles = ["der" for word in words if self._counts_articles and word in ARTICLES.split()]
        bound = (word for word in words if word not in self._free)
        return [_YOU if self._changes_address and word in ADDRESS_WORDS else word for word in bound] + articles

    def undone(self, text: str) -> str:
        """`text`, with the plain wording back in each stretch where no word was moved, inflected or called for."""
        plain, edited = self._plain, _TOKEN.findall(f" {text}")
        stretches = SequenceMatcher(None, list(map(_key, plain)), list(map(_key, edited)), False).get_opcodes()
        changes = [(plain[a:b], edited[c:d]) for kind, a, b, c, d in stretches if kind != "equal"]
        gone, come = ({_key(token) for change in changes for token in change[side]} for side in (0, 1))
        tokens, is_edited = [], True
        for kind, a, b, c, d in stretches:
            before, after = ([_key(token) for token in each] for each in (plain[a:b], edited[c:d]))
            # Words that are the same come in the case that suits the stretch before them.
            is_edited = is_edited if kind == "equal" else self._is_needed(before, after, gone, come)
            tokens += edited[c:d] if is_edited else plain[a:b]
        return "".join(tokens).strip()

    def _is_needed(self, before: Sequence[str], after: Sequence[str], gone: set[str], come: set[str]) -> bool:
        words = [word for word in (*before, *after) if word[0].isalnum() or word[0] == "["]
        # In a clause that has been rebuilt, only a word can safely be put back for a word.
        if self._reorders and (len(before) != len(after) or len(before) > 2 or self._free.intersection(words)):
            return True
        if self._changes_address and before and any(w in ADDRESS_WORDS or _SECOND_PERSON.fullmatch(w) for w in words):
            return True
        if words and all(word in self._free for word in words):
            return True
        pairs = [(word, other) for word in before for other in come] + [(w, other) for w in after for other in gone]
        return any(word in words and are_related(word, other) for word, other in pairs)


def _key(token: str) -> str:
    """The formal "Sie" and "Ihr" differ from "sie" and "ihr" in nothing but their capital."""
    word = token.strip()
    return word if word in ADDRESS_WORDS else word.lower()
