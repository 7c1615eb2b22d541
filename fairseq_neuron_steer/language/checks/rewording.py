"""The words that an edit changed although its attribute does not touch them, and a way back to the plain ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.grammar import Wording

# Another voice often takes another verb, and a woman another noun. Any other new word has proved to be a mistake.
_MOST_WORDS = {"voice": 3, "gender": 1}
# What any form of address counts as.
_YOU = "(a form of address)"


class Rewording:
    """For one plain translation, under edits of these families of attributes."""

    def __init__(self, plain: str, families: Collection[str], wording: Wording) -> None:
        self._text, self._wording = plain, wording
        # Each with the space before it.
        self._tokens = re.compile(rf"\s*(?:\[\d+\]|\d+(?:[.,]\d+)*|{wording.word}|\S)").findall
        self._plain, self._changes_address = self._tokens(f" {plain}"), "address" in families
        self.is_only_address = set(families) == {"address"}
        self._free = {word for family in families for word in wording.function_words[family].split()}
        self._most = max((_MOST_WORDS.get(family, 0) for family in families), default=0)
        self._reorders = "voice" in families
        # Another gender has as many articles, though they are other ones.
        self._counts_articles = set(families) == {"gender"}
        self._most += self._reorders * (len(self._plain) // 15)

    def words(self, text: str) -> tuple[list[str], list[str]]:
        """The plain translation's that `text` lacks in any form, and those that it adds."""
        before, after = (Counter(self._bound(tokens)) for tokens in (self._plain, self._tokens(text)))
        lost, added = list((before - after).elements()), []
        for word in (after - before).elements():
            twin = next((each for each in lost if self._may_become(each, word)), None)
            added.append(word) if twin is None else lost.remove(twin)
        return [word for word in lost if not (self._changes_address and word == _YOU)], added

    def _may_become(self, plain: str, edited: str) -> bool:
        if self.is_only_address:
            return self._wording.is_readdressed(plain, edited, self._text)
        return self._wording.are_related(plain, edited)

    def faults(self, lost: Sequence[str], added: Sequence[str]) -> Iterator[Fault]:
        if max(len(lost), len(added)) > self._most or (len(lost) != len(added) and not self._reorders):
            yield Fault("reworded", f"'{' '.join(lost[:5])}' became '{' '.join(added[:5])}'")

    def _bound(self, tokens: Sequence[str]) -> list[str]:
        """Any form of address counts as one word, which a command may lose."""
        words = [word for word in map(self._key, tokens) if word[0].isalpha()]
        known = self._wording.articles.split()
        articles = [known[0] for word in words if self._counts_articles and word in known]
        bound = (word for word in words if word not in self._free)
        return [
            _YOU if self._changes_address and word in self._wording.address_words else word for word in bound
        ] + articles

    def undone(self, text: str) -> str:
        """`text`, with the plain wording back in each stretch where no word was moved, inflected or called for."""
        plain, edited = self._plain, self._tokens(f" {text}")
        stretches = SequenceMatcher(
            None, list(map(self._key, plain)), list(map(self._key, edited)), False
        ).get_opcodes()
        changes = [(plain[a:b], edited[c:d]) for kind, a, b, c, d in stretches if kind != "equal"]
        gone, come = ({self._key(token) for change in changes for token in change[side]} for side in (0, 1))
        tokens, is_edited = [], True
        for kind, a, b, c, d in stretches:
            before, after = ([self._key(token) for token in each] for each in (plain[a:b], edited[c:d]))
            # Words that are the same come in the case that suits the stretch before them.
            is_edited = is_edited if kind == "equal" else self._is_needed(before, after, gone, come)
            tokens += edited[c:d] if is_edited else plain[a:b]
        return "".join(tokens).strip()

    def _is_needed(self, before: Sequence[str], after: Sequence[str], gone: set[str], come: set[str]) -> bool:
        words = [word for word in (*before, *after) if word[0].isalnum() or word[0] == "["]
        # In a clause that has been rebuilt, only a word can safely be put back for a word.
        if self._reorders and (len(before) != len(after) or len(before) > 2 or self._free.intersection(words)):
            return True
        if self._changes_address and before and any(map(self._is_second_person, words)):
            return True
        if words and all(word in self._free for word in words):
            return True
        pairs = [(word, other) for word in before for other in come] + [(w, other) for w in after for other in gone]
        return any(word in words and self._wording.are_related(word, other) for word, other in pairs)

    def _is_second_person(self, word: str) -> bool:
        return word in self._wording.address_words or self._wording.second_person.fullmatch(word) is not None

    def _key(self, token: str) -> str:
        """A capital counts only in a form of address: the German "Sie" is not "sie"."""
        word = re.sub(r"^-(t-)?(?=\w)", "", token.strip()).replace("’", "'")
        return word if word in self._wording.address_words else word.lower()
