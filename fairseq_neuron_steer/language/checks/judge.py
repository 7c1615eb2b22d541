"""The checks that need a parse, for many sentences at once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks import attributes
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.damage import damage
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.grammar import grammar_of
from fairseq_neuron_steer.language.pipelines import has_pipeline, how_to_install, parse

if TYPE_CHECKING:
    from spacy.tokens import Doc

SOURCE_LANG = "en"


def why_unable(wishes: Sequence[Wish], source_lang: str, target_lang: str) -> str | None:
    if source_lang != SOURCE_LANG or grammar_of(target_lang) is None:
        return f"there is no detector for {wishes[0].attribute} from '{source_lang}' into '{target_lang}'"
    needed = [target_lang, SOURCE_LANG] if _parses_source(wishes) else [target_lang]
    return "; ".join(how_to_install(lang) for lang in needed if not has_pipeline(lang)) or None


def may_concern(wish: Wish, source: str, plain: str, source_lang: str, target_lang: str) -> bool:
    """False only where it takes no parse to see that the wish does not concern the sentence."""
    grammar = grammar_of(target_lang) if source_lang == SOURCE_LANG else None
    return grammar is None or bool(RULES[wish.attribute].may_concern(source, plain, grammar))


def _parses_source(wishes: Sequence[Wish]) -> bool:
    return any(wish.spans or RULES[wish.attribute].parses_source for wish in wishes)


def cases(sentences: Sequence[tuple[str, str, Sequence[Wish]]], target_lang: str) -> list[Case]:
    """From each one's source, plain translation and wishes."""
    plains = list(parse([plain for _, plain, _ in sentences], target_lang))
    sources = iter(
        list(parse([source for source, _, wishes in sentences if _parses_source(wishes)], SOURCE_LANG, lemmas=True))
    )
    return [
        Case(source, next(sources) if _parses_source(wishes) else None, plain)
        for (source, _, wishes), plain in zip(sentences, plains, strict=True)
    ]


def faults(edits: Sequence[tuple[Case, Sequence[Wish], str]]) -> Iterator[list[Fault]]:
    """From each one's case, its wishes, and the edited translation."""
    for lang, group in itertools.groupby(edits, key=lambda edit: edit[0].lang):
        own = list(group)
        for (case, wishes, _), doc in zip(own, parse([text for *_, text in own], lang), strict=True):
            unwanted = side_effects(case, wishes, doc)
            missing = [wish for wish in wishes if not attributes.holds(case, wish, doc)]
            yield [*(Fault("attribute", f"it is not {RULES[wish.attribute].value}") for wish in missing), *unwanted]


def side_effects(case: Case, wishes: Sequence[Wish] | None, edited: Doc) -> list[Fault]:
    """What an edit did beyond the wishes. With None, any attribute may move. The parse is corrected in place."""
    case.grammar.mend(case.plain, edited)
    return [*(() if wishes is None else attributes.moved(case, wishes, edited)), *damage(case, edited)]
