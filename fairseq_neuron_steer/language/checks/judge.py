"""The checks that need a parse, for many sentences at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fairseq_neuron_steer.language.checks import attributes, german_grammar
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.pipelines import has_pipeline, how_to_install, parse

SOURCE_LANG, TARGET_LANG = "en", "de"


def why_unable(wishes: Sequence[Wish], source_lang: str, target_lang: str) -> str | None:
    if (source_lang, target_lang) != (SOURCE_LANG, TARGET_LANG):
        return f"there is no detector for {wishes[0].attribute} from '{source_lang}' into '{target_lang}'"
    needed = [TARGET_LANG, SOURCE_LANG] if _parses_source(wishes) else [TARGET_LANG]
    return "; ".join(how_to_install(lang) for lang in needed if not has_pipeline(lang)) or None


def _parses_source(wishes: Sequence[Wish]) -> bool:
    return any(wish.spans or RULES[wish.attribute].parses_source for wish in wishes)


def cases(sentences: Sequence[tuple[str, str, Sequence[Wish]]]) -> list[Case]:
    """From each one's source, plain translation and wishes."""
    plains = list(parse([plain for _, plain, _ in sentences], TARGET_LANG))
    sources = iter(list(parse([source for source, _, wishes in sentences if _parses_source(wishes)], SOURCE_LANG)))
    return [
        Case(source, next(sources) if _parses_source(wishes) else None, plain)
        for (source, _, wishes), plain in zip(sentences, plains, strict=True)
    ]


def faults(edits: Sequence[tuple[Case, Sequence[Wish], str]]) -> Iterator[list[Fault]]:
    """From each one's case, its wishes, and the edited translation."""
    for (case, wishes, _), doc in zip(edits, parse([text for *_, text in edits], TARGET_LANG), strict=True):
        german_grammar.mend_commands(case.plain, doc)
        missing = [wish for wish in wishes if not attributes.holds(case, wish, doc)]
        yield [
            *(Fault("attribute", f"it is not {RULES[wish.attribute].value}") for wish in missing),
            *attributes.moved(case, wishes, doc),
            *german_grammar.faults(case.plain, doc),
        ]
