"""The checks of meaning that need no parser: a translation against its source, and an edited one against the plain."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from fairseq_neuron_steer.language.checks import vocabulary
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.vocabulary import WORD, zipf
from fairseq_neuron_steer.language.languages import languages

# Thousands may be grouped by a space: "10 000".
_NUMBER = re.compile(r"\d{1,3}(?: \d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*")
_THOUSANDS_MARK = re.compile(r"[., ](?=\d{3}(?!\d))")
_AFTERNOON = re.compile(r"\b(\d\d?)(?:[:.]\d\d)?\s*p\.?m\b", re.IGNORECASE)
_IMPERIAL = re.compile(r"\d[\s-]*(inch|f[eo]{2}t|ft|mile|mph|yard|pound|lb|ounce|oz|gallon|acre|°F)")
_ROUND = re.compile(r"hundert|tausend|[zß]ig|cent|mille|ante|ente|hundred|thousand|ty\b", re.IGNORECASE)
_UNITS = {
    sign: re.compile(words, re.IGNORECASE)
    for sign, words in {"$": r"\$|dollar|USD|[CA]AD|AUD", "€": "€|eur", "£": "£|pfund|livre|pound|GBP"}.items()
}
# These say no in English and need not in a translation.
_IDLE_NEGATION = re.compile(
    r",\s*\w+n['’]t \w+\W*$|\bor not\b|\bnot (only|just|until|least|to mention)"
    r"|\bno (doubt|matter|wonder|less|fewer|sooner|later|longer than|more than)"
    r"|\bnothing (but|short)|\bwhy (not|don['’]t)|n['’]t (help|wait)",
    re.IGNORECASE,
)
_FULL_NAME = re.compile(r"(?=\b([A-Z][a-z]{2,} [A-Z][a-z]{2,})\b)")
_LONGEST_WORD = 60
# In Zipf values, how much commoner a word is in the source's language if it is only a guest in the other.
_FOREIGN, _EVERYDAY = 1.0, 5.7
_SHORT_TEXT = 25
_LEAST_OF_SOURCE, _LEAST_OF_PLAIN, _MOST_OF_PLAIN = 0.5, 0.7, 1.4


@dataclass(frozen=True)
class Meaning:
    source_lang: str
    target_lang: str

    def against_source(self, source: str, text: str) -> Iterator[Fault]:
        """Only what is beyond doubt, since any good translation must pass."""
        if any(map(str.isalpha, source)) and not any(map(str.isalnum, text)):
            yield Fault("dropped", "the translation is empty")
            return
        own, other = languages().get(self.source_lang), languages().get(self.target_lang)
        for number in self._source_numbers_lost(source, text):
            yield Fault("number", f"{number} is lost")
        if own and other:
            signs = (sign for sign, kept in _UNITS.items() if sign in source and not kept.search(text))
            yield from (Fault("number", f"{sign} is lost") for sign in signs)
            negation = own.negation.search(_IDLE_NEGATION.sub("", source))
            if negation and not other.negation.search(text) and not other.soft_negation.search(text):
                yield Fault("negation", f"'{negation[0]}' is lost")
            if len(source) > _SHORT_TEXT and len(text) / other.length < _LEAST_OF_SOURCE * len(source) / own.length:
                yield Fault("dropped", "the translation is much shorter than its source")
            elif (
                _sentences(text) < _sentences(source)
                and len(text) / other.length < _LEAST_OF_PLAIN * len(source) / own.length
            ):
                yield Fault("dropped", "a sentence is lost")
            yield from (Fault("name", f"{name} is lost") for name in self._source_names_lost(source, text))
        # Names and titles are rightly left as they are, and they have capitals.
        small = [word for word in dict.fromkeys(WORD.findall(text)) if len(word) > 3 and word.islower()]
        words, source_words = WORD.findall(text), WORD.findall(source)
        left = self._foreign(small if own and own.telltales.search(text) else [w for w in small if w in source_words])
        is_copy = words == source_words and any(map(str.islower, words[1:]))
        # One rare word may be a term that the target language has borrowed.
        if (
            len(left) > 1
            or any(zipf(word, self.source_lang) > _EVERYDAY for word in left)
            or (is_copy and (left := self._foreign(words)))
        ):
            yield self._untranslated(left)
        if _repeats(words) > _repeats(source_words) + 1 + len(words) // 12:
            yield Fault("repeated", "words are said again and again")

    def against_plain(self, source: str | None, plain: str, text: str) -> Iterator[Fault]:
        """What an edit did to the meaning."""
        yield from (Fault("number", f"{number} is lost") for number in lost_numbers(plain, text, self.target_lang))
        for number in lost_numbers(text, f"{plain} / {source or ''}", self.target_lang, self.source_lang):
            yield Fault("number", f"{number} is added")
        yield from self._negation_changed(source or "", plain, text)
        source_words, plain_words, words = (WORD.findall(each or "") for each in (source, plain, text))
        copied = [word for word in source_words[1:] if not word.islower() and word in plain_words and word != "The"]
        yield from (Fault("name", f"{name} is lost") for name in lost_names(copied, text))
        known = {word.casefold() for word in plain_words}
        new = [word for word in dict.fromkeys(words) if word.casefold() not in known]
        ordinary = {word.casefold() for word in source_words if word.islower()}
        if left := self._foreign(word for word in new if source is None or word.casefold() in ordinary):
            yield self._untranslated(left)
        for word in new:
            if word not in source_words and word not in left and not self._exists(word):
                yield Fault("word", f"'{word}' does not exist")
        most = max(_repeats(source_words), _repeats(plain_words))
        if _repeats(words) > most:
            yield Fault("repeated", "words are said twice")
        if len(text) < _LEAST_OF_PLAIN * len(plain) - 8:
            yield Fault("dropped", "it is much shorter than the plain translation")
        if len(text) > _MOST_OF_PLAIN * max(len(plain), len(source or "")) + 12:
            yield Fault("added", "it is much longer than the plain translation")
        if ("?" in text) != ("?" in plain) and ("?" in text) != ("?" in (source or plain)):
            yield Fault("question", "a question mark is lost or added")

    def _negation_changed(self, source: str, plain: str, text: str) -> Iterator[Fault]:
        if (language := languages().get(self.target_lang)) is None:
            return
        own = languages().get(self.source_lang)
        before, after = language.negation.findall(plain), language.negation.findall(text)
        if len(after) < len(before):
            yield Fault("negation", f"'{next(iter(Counter(before) - Counter(after)))}' is lost")
        elif len(after) > max(len(before), len(own.negation.findall(source)) if own else 0):
            yield Fault("negation", f"'{next(iter(Counter(after) - Counter(before)))}' is added")

    def _source_numbers_lost(self, source: str, text: str) -> Iterator[str]:
        """Digits may be regrouped, spelt out, converted, or put on the 24-hour clock."""
        if _IMPERIAL.search(source) and any(map(str.isdigit, text)):
            return
        digits = re.sub(r"\D", "", text)
        language = languages().get(self.target_lang)
        groups = {group.lstrip("0") for group in re.findall(r"\d+", text)} | {""}
        hours = {hour for hour in _AFTERNOON.findall(source) if str(int(hour) + 12) in groups}
        for number in _NUMBER.findall(source):
            parts = re.findall(r"\d+", number)
            if parts[0] in hours or all(part.lstrip("0") in groups for part in parts):
                continue
            if len(whole := "".join(parts)) > 1 and whole in digits:
                continue
            if language and re.fullmatch("10{2,3}|[2-9]0|[2-9]00", whole) and _ROUND.search(text):
                continue
            if len(whole) > 2 or not (
                int(whole) <= 20 if language is None else _spells(int(whole), text, language.number_words.split())
            ):
                yield number

    def _source_names_lost(self, source: str, text: str) -> Iterator[str]:
        """Of two capitalised words in a row, as people have them. A place or an office may well be translated."""
        if languages()[self.source_lang].capitalises_nouns:
            return
        words = [word.casefold() for word in WORD.findall(text)]
        for name in _FULL_NAME.findall(source):
            missing = [part for part in name.split() if part.casefold()[:4] not in text.casefold()]
            is_shared = (
                zipf(part, self.source_lang) < zipf(part, self.target_lang) + _FOREIGN * 0.7 for part in name.split()
            )
            if missing and all(is_shared) and not all(get_close_matches(part.casefold(), words, 1) for part in missing):
                yield name

    def _foreign(self, words: Iterable[str]) -> list[str]:
        if self.source_lang == self.target_lang:
            return []
        source, target = self.source_lang, self.target_lang
        return [
            word for word in words if vocabulary.has_list(target) and zipf(word, source) > zipf(word, target) + _FOREIGN
        ]

    def _untranslated(self, words: list[str]) -> Fault:
        own = languages().get(self.source_lang)
        return Fault("untranslated", f"'{' '.join(words[:5])}' is left in {own.name if own else self.source_lang}")

    def _exists(self, word: str) -> bool:
        # Other languages' lists may count words in another way, or in another script.
        is_known = self.target_lang in languages()
        return not is_known or (len(word) <= _LONGEST_WORD and vocabulary.exists(word, self.target_lang))


def lost_numbers(before: str, after: str, *langs: str) -> list[str]:
    kept = _numbers(after, langs)
    return [written for value, written in _numbers(before, langs).items() if value not in kept]


def lost_names(names: Iterable[str], after: str) -> list[str]:
    """A name survives a change of case: "Merkels" is "Merkel"."""
    kept = {word.casefold().removesuffix("s") for word in WORD.findall(after)}
    return [
        name
        for name in dict.fromkeys(names)
        if any(not part.islower() and part.casefold().removesuffix("s") not in kept for part in WORD.findall(name))
    ]


def _numbers(line: str, langs: Iterable[str]) -> dict[str, str]:
    """Each number as it is written, by its value: "1,000" is "1.000", and "zwei" is "2". "One" is also an article."""
    spelt = {
        starts.partition("|")[0]: str(value)
        for lang in langs
        if lang in languages()
        for value, starts in enumerate(languages()[lang].number_words.split())
        if value > 1
    }
    in_words = {spelt[word.lower()]: word for word in WORD.findall(line) if word.lower() in spelt}
    return in_words | {_THOUSANDS_MARK.sub("", text).replace(",", "."): text for text in _NUMBER.findall(line)}


def _spells(value: int, text: str, number_words: list[str]) -> bool:
    return value < len(number_words) and re.search(number_words[value], text, re.IGNORECASE) is not None


def _sentences(text: str) -> int:
    return len(re.findall(r"[^\W\d]{4}\s?[.!?]+\W* [A-ZÀ-Ý]", text))


def _repeats(words: list[str]) -> int:
    """How often a long word comes again."""
    long = [word.casefold() for word in words if len(word) > 6]
    return len(long) - len(set(long))
