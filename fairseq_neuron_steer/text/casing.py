"""How a model's training text was cased, as far as its dictionary shows, and casing new text alike."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.alignment import CONTINUES, WORD_START
from fairseq_neuron_steer.text.language_codes import two_letter_code
from fairseq_neuron_steer.text.splitting import Splitting

_COMMON_WORDS = 50
# A word is the language's own if the other language has it this many times more rarely.
_RARER = 20
_FEWEST_SIGHTINGS = 100
# Words that open sentences have a capital more often than this, and in cased text they make up more than that share.
_CAPITAL_SHARE, _OPENERS_SHARE = 0.03, 0.1
# Spelt alike in many languages, and no ordinary word in those.
_NAMES = "london paris berlin washington york obama david michael george europa america africa google"
_LOWER_SHARE = 0.2
# As in Moses's truecase.perl.
_SENTENCE_ENDS = {".", ":", "?", "!"}
_BEFORE_A_START = {"(", "[", '"', "'", "&apos;", "&quot;", "&#91;", "&#93;"}


@dataclass(frozen=True)
class Spellings:
    """A dictionary's counts, looked up by how a word or its start is written."""

    counts: Mapping[str, int]
    mark: str

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> Spellings:
        return cls(counts, WORD_START if any(symbol.startswith(WORD_START) for symbol in counts) else "")

    def whole(self, word: str) -> int:
        return self.counts.get(self.mark + word, 0)

    def start(self, letters: str) -> int:
        return self.whole(letters if self.mark else letters + CONTINUES)

    def usual(self, word: str) -> str:
        """With or without its capital, by the longest start of it that the dictionary has in either form."""
        lower = word[0].lower() + word[1:]
        for end in range(len(word), 0, -1):
            count = self.whole if end == len(word) else self.start
            if (own := count(word[:end])) + (other := count(lower[:end])):
                return lower if other > own and (end == len(word) or word[1:].islower()) else word
        return word


def with_casing(
    steps: Splitting, given: Splitting, counts: Mapping[str, int], lang: str, shared_with: str | None, is_source: bool
) -> Splitting:
    """Where the dictionary has capitals, which may be those of names or of the language that it is `shared_with`."""
    spellings = Spellings.of(counts)
    if steps.lowercase or given.truecase or given.lowercase is False:
        return steps
    if _has_sentence_capitals(spellings, lang, shared_with):
        return steps
    names = _NAMES.split() + ["i"] * (two_letter_code(lang) == "en")
    lower, capital = (sum(spellings.whole(case(name)) for name in names) for case in (str.lower, str.title))
    # If only one side was lowercased, it was the source.
    if is_source and lower > _LOWER_SHARE * (lower + capital):
        return replace(steps, lowercase=True)
    if is_source and shared_with and not capital and given.truecase is None:
        raise UserError(
            "the dictionary shows that source sentences had no opening capital, but not whether names had one; "
            "give --lowercase or --truecase, as in training, or --no-lowercase to leave the text as it is"
        )
    return replace(steps, truecase=given.truecase is None)


def _has_sentence_capitals(spellings: Spellings, lang: str, shared_with: str | None) -> bool:
    """True also where the dictionary cannot show it."""
    if max(spellings.counts.values(), default=0) < _FEWEST_SIGHTINGS:
        return True
    from wordfreq import available_languages, get_frequency_dict, top_n_list

    code, other = (each and two_letter_code(each) for each in (lang, shared_with))
    known = available_languages("small")
    if not code or code not in known:
        return True
    own = get_frequency_dict(code, "small")
    others = get_frequency_dict(other, "small") if other and other in known else {}
    # A form that was commoner than the usual piece would have become one.
    usual = statistics.median(spellings.counts.values())
    # One letter may be an initial. Sentencepiece also counts a word with the longer ones that it starts.
    shortest = 3 if spellings.mark else 2
    openers = total = 0
    for word in top_n_list(code, _COMMON_WORDS, "small"):
        capital, count = word.capitalize(), spellings.whole(word)
        is_own = own[word] >= _RARER * others.get(word, 0)
        if len(word) < shortest or capital == word or count < _FEWEST_SIGHTINGS or not is_own:
            continue
        in_pieces = sum(spellings.start(capital[:end]) for end in range(len(word)))
        if spellings.whole(capital) or min(in_pieces, usual) < _CAPITAL_SHARE * count:
            total += count
            openers += count * (spellings.whole(capital) >= _CAPITAL_SHARE * count)
    return openers >= _OPENERS_SHARE * total


class Truecaser:
    """Gives a sentence's first word the case that it usually has."""

    def __init__(self, lines: list[str]) -> None:
        """The lines of a Moses truecasing model, such as `the (90/95) The (5)`, or else of a fairseq dictionary."""
        rows = [row for row in map(str.split, lines) if len(row) > 1]
        is_moses = all(row[1].startswith("(") for row in rows)
        self._best = {row[0].lower(): row[0] for row in rows} if is_moses else {}
        self._known = {form for row in rows for form in row[::2]} if is_moses else set()
        self._spellings = Spellings.of({row[0]: int(row[1]) for row in rows if len(row) == 2 and not is_moses})

    def __call__(self, text: str) -> str:
        words, is_first = [], True
        for word in text.split():
            if is_first:
                words.append(self._best.get(word.lower()) or self._spellings.usual(word))
            else:
                words.append(word if word in self._known else self._best.get(word.lower(), word))
            is_first = word in _SENTENCE_ENDS or (is_first and word in _BEFORE_A_START)
        return " ".join(words)
