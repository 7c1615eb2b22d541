"""Parse lines in batches, apply one rule to each, and put the rules' questions to the language models."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.language.paraphrase.draft import Skip
from fairseq_neuron_steer.language.paraphrase.lexicon import Nominalisations
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Asking, Question
from fairseq_neuron_steer.language.pipelines import load_pipeline, require_pipeline

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

TARGETS = (
    *("passive", "noun-phrase", "past", "present", "future", "singular", "plural", "feminine", "masculine"),
    *("negative", "question"),
)

MAX_WORDS = 120
_MAX_CHARACTERS = 1000
_LINES_AT_ONCE = 512
_PARSER_BATCH = 64
# What starts an item of a list or a subtitle: "• ", "- [x] ", "2. ", "(b) ", or a dash with no space before a word.
_LIST_MARK = re.compile(
    r"""(?:(?:[^\w\s"'`“”‘’„«(\[$£€¥]+|\[[ xX]\]|[(\[]?(?:\d{1,3}(?:\.\d+)*|[a-z]|[ivx]+)[.)\]]|\(?[A-Z]\))\s+"""
    r"|[-–—―•‣◦▪●·]+(?![\d.]))*"
)

Rule = Callable[["Doc"], "str | Asking"]


@dataclass(frozen=True)
class Paraphrase:
    """The outcome for one line: a `paraphrase`, or the reason why it was `skipped`."""

    sentence: str
    paraphrase: str | None = None
    skipped: str | None = None
    # The paraphrase's fluency, if it was asked for. Higher is better.
    gpt2: float | None = None
    slor: float | None = None


def paraphrase(
    lines: Iterable[str],
    to: str = "passive",
    *,
    fluency: bool = False,
    amr: PathLike | None = None,
    nomlex: PathLike | None = None,
) -> Iterator[Paraphrase]:
    """One result for each line, in order, in constant memory.

    `to` is one of TARGETS. `fluency` adds GPT-2's scores.
    `amr` and `nomlex` name verb-to-noun lists to prefer to WordNet's.
    """
    if isinstance(lines, str):
        raise UserError("paraphrase takes many sentences; put a single one in a list")
    if to not in TARGETS:
        raise UserError(f"there is no paraphrase '{to}'; choose one of {', '.join(TARGETS)}")
    if (amr or nomlex) and to != "noun-phrase":
        raise UserError("the AMR and NOMLEX lists serve only noun-phrase; leave them out")
    nouns = Nominalisations(amr, nomlex)
    require_pipeline("en")
    return _stream(iter(lines), _rule(to, nouns), fluency)


def paraphrase_of(doc: Doc, to: str) -> Paraphrase:
    """For a sentence that is parsed already, with lemmas. One that would need a language model is skipped."""
    try:
        next(_apply(_rule(to, Nominalisations()), doc))
    except StopIteration as finished:
        return Paraphrase(doc.text, finished.value)
    except Skip as reason:
        return Paraphrase(doc.text, skipped=str(reason))
    return Paraphrase(doc.text, skipped="it needs a language model")


def _rule(to: str, nouns: Nominalisations) -> Rule:
    # Imported here because lemminflect imports spaCy, which takes seconds.
    from fairseq_neuron_steer.language.paraphrase import mood, noun_phrase, subject, tense, voice

    rules: dict[str, Rule] = {
        "passive": voice.to_passive,
        "noun-phrase": partial(noun_phrase.to_noun_phrase, nouns=nouns),
        "past": tense.to_past,
        "present": tense.to_present,
        "future": tense.to_future,
        "singular": subject.to_singular,
        "plural": subject.to_plural,
        "feminine": subject.to_feminine,
        "masculine": subject.to_masculine,
        "negative": mood.to_negative,
        "question": mood.to_question,
    }
    return rules[to]


def _stream(lines: Iterator[str], rule: Rule, fluency: bool) -> Iterator[Paraphrase]:
    while sentences := [line.strip() for line in itertools.islice(lines, _LINES_AT_ONCE)]:
        parser = load_pipeline("en", exclude=["ner"])
        # spaCy would otherwise remember every new word, in its vocabulary and among its lemmas.
        with parser.memory_zone():
            results = _convert(sentences, rule, parser)
        parser.get_pipe("lemmatizer").cache.clear()  # type: ignore[attr-defined]
        yield from _scored(results) if fluency else results


def _scored(results: list[Paraphrase]) -> Iterator[Paraphrase]:
    from fairseq_neuron_steer.language.paraphrase.fluency import fluencies

    scores = iter(fluencies([result.paraphrase for result in results if result.paraphrase]))
    for result in results:
        gpt2, slor = next(scores) if result.paraphrase else (None, None)
        yield replace(result, gpt2=gpt2, slor=slor)


def _convert(sentences: list[str], rule: Rule, parser: Language) -> list[Paraphrase]:
    results = [Paraphrase(sentence, skipped=_unfit(sentence)) for sentence in sentences]
    fit = [index for index, result in enumerate(results) if result.skipped is None]
    parts = {index: _split_mark(" ".join(sentences[index].split())) for index in fit}
    docs = parser.pipe((text for _, text in parts.values()), batch_size=_PARSER_BATCH)
    running = {index: _apply(rule, doc) for index, doc in zip(fit, docs, strict=True)}
    answers: dict[int, int] = {}
    while running:
        questions: dict[int, Question] = {}
        for index, steps in running.items():
            try:
                questions[index] = steps.send(answers[index]) if answers else next(steps)
            except StopIteration as finished:
                results[index] = replace(results[index], paraphrase=parts[index][0] + finished.value)
            except Skip as reason:
                results[index] = replace(results[index], skipped=str(reason))
        running = {index: running[index] for index in questions}
        answers = _answered(questions)
    return results


def _split_mark(line: str) -> tuple[str, str]:
    """The parser would take a list's mark for a word of the sentence."""
    text = _LIST_MARK.sub("", line, count=1) or line
    return line.removesuffix(text), text


def _answered(questions: dict[int, Question]) -> dict[int, int]:
    if not questions:
        return {}
    from fairseq_neuron_steer.language.paraphrase import models

    return dict(zip(questions, models.answer(list(questions.values())), strict=True))


def _apply(rule: Rule, doc: Doc) -> Asking:
    outcome = rule(doc)
    return outcome if isinstance(outcome, str) else (yield from outcome)


def _unfit(sentence: str) -> str | None:
    """Why a line is not worth parsing."""
    if not sentence:
        return "empty line"
    if len(sentence) > _MAX_CHARACTERS or len(sentence.split()) > MAX_WORDS:
        return "too long"
    if not any(letter.isalpha() for letter in sentence):
        return "no words"
    if GAP in sentence or any("\ud800" <= letter <= "\udfff" for letter in sentence):
        return "unreadable characters"
    return None
