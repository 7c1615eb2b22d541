"""Finding a model's own code for a language, such as deu_Latn or de_DE, from any usual one."""

from __future__ import annotations

from collections.abc import Collection

from langcodes import Language

from fairseq_neuron_steer.files.errors import UserError


class UnknownLanguageError(UserError):
    pass


def two_letter_code(code: str) -> str | None:
    """None for a group of languages, and for one that ISO 639-1 lacks."""
    language = _parsed(code).language
    return language if language and len(language) == 2 else None


def matching_languages(given: str, known: Collection[str]) -> list[str]:
    """In any letter case. Without a script, a code means its language's usual one."""
    if same := [code for code in known if code.casefold() == given.casefold()]:
        return [given] if given in same else same
    wanted = _parsed(given)
    alike = [code for code in known if wanted.language and _parsed(code).language == wanted.language]
    in_script = [code for code in alike if _parsed(code).maximize().script == wanted.maximize().script]
    return in_script or ([] if wanted.script else alike)


def find_language(given: str, known: Collection[str], owner: str, flag: str) -> str:
    """A model that names no language takes any."""
    found = matching_languages(given, known) if known else [given]
    if len(found) != 1:
        raise UnknownLanguageError(
            f"{owner} has no language '{given}' for {flag}; choose from {', '.join(sorted(found or known))}"
        )
    return found[0]


def plain_code(code: str, known: Collection[str]) -> str:
    """Two letters, if those mean the same to a model that knows these languages."""
    short = two_letter_code(code)
    return short if short and matching_languages(short, known) == matching_languages(code, known) else code


def _parsed(code: str) -> Language:
    try:
        return Language.get(code).prefer_macrolanguage()
    except ValueError:
        return Language.make()
