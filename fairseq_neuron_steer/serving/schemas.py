"""The API's requests and answers. Their descriptions are its OpenAPI documentation."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, field_validator

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.reports.changes import Marked

MAX_LINES, MAX_CHARACTERS, MAX_BEAM, MAX_CLAMPS = 1000, 5000, 10, 64
# The playground asks again at every key, and a map runs the model for each layer and word.
MAX_SHOWN_LINES, MAX_TRACED_CHARACTERS = 20, 300

Line = Annotated[str, Field(max_length=MAX_CHARACTERS)]
# A limit also makes pydantic refuse half of a surrogate pair, which no answer could quote.
_Name = Annotated[str, Field(max_length=255)]
_Status = Literal["ok", "unchanged", "failed", "unchecked"]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    @field_validator("text", mode="before", check_fields=False)
    @classmethod
    def _one_line(cls, text: Any) -> Any:
        return [text] if isinstance(text, str) else text


class EditChoice(_Body):
    """One edit. A number stands for its strength."""

    strength: FiniteFloat = 1
    """Only edits at strength 1 are checked and retried."""
    words: list[list[Annotated[int, Field(ge=0)]]] | None = None
    """For each line, the words to aim at, counted from 0. By default, the whole line."""


def _as_choice(given: Any) -> Any:
    return given if isinstance(given, dict) else {"strength": given}


_Choice = Annotated[EditChoice, BeforeValidator(_as_choice, json_schema_input_type=float | EditChoice)]


class Translate(_Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": ["Can you send me your address?"], "edits": {"informal": 1}}]}
    )

    text: list[Line] = Field(max_length=MAX_LINES)
    """Lines, or one line. A line may hold several sentences. Tabs and line breaks in it count as spaces."""
    edits: dict[_Name, _Choice] = {}
    """By the names that GET /model lists."""
    clamps: dict[_Name, FiniteFloat] = Field({}, max_length=MAX_CLAMPS)
    """Neurons to hold at a value, such as {"2:117": 1.5} or {"ffn/2:117": 0}."""
    beam: int | None = Field(None, ge=1, le=MAX_BEAM)
    """By default, the server's."""
    raw: bool | None = None
    """The model and its edits alone: no splitting, checks or retries. By default, as the server was started."""


class Compare(Translate):
    text: list[Line] = Field(max_length=MAX_SHOWN_LINES)
    """As for /translate."""


class Inspect(_Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": ["She opened the door."], "neuron": "0:153"}]})

    text: list[Line] = Field(max_length=MAX_SHOWN_LINES)
    """Each line is read whole, with no edit."""
    neuron: _Name
    """layer:unit, or site/layer:unit."""


class Trace(_Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"first": "She is here.", "second": "He is here."}]})

    first: str = Field(max_length=MAX_TRACED_CHARACTERS)
    second: str = Field(max_length=MAX_TRACED_CHARACTERS)
    """Its activations are patched into the first. No edit applies."""
    site: _Name = DEFAULT_SITE


class _Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Health(_Answer):
    status: Literal["ok"] = "ok"
    requests: int
    """Running or waiting."""


class Model(_Answer):
    edits: list[str]
    rankings: list[str]
    sites: dict[str, tuple[int, int]]
    """Each site's layers and width."""


class LineTranslation(_Answer):
    text: str
    status: _Status
    reasons: list[str]
    """Why it failed, or was not checked."""


class Translations(_Answer):
    results: list[LineTranslation]
    """One for each line."""


class ComparedSentence(_Answer):
    source: str
    plain: Marked
    """In stretches, each with whether the other translation lacks it."""
    steered: Marked
    status: _Status
    reasons: list[str]


class Comparison(_Answer):
    words: list[list[str]]
    """Each line's, as an edit's `words` count them."""
    sentences: list[ComparedSentence]
    command: str
    """A shell command that prints the steered translation."""
    python: str
    """The same in Python."""


class Word(_Answer):
    text: str
    value: float
    """The neuron's, on the word's last piece."""
    responders: list[int]
    """The site's neurons that are furthest from their means here, as layer x width + unit."""
    responses: list[float]
    """How far, in standard deviations."""


class Neuron(_Answer):
    lines: list[list[Word]]
    """At a site of the decoder, the words are those of the translation."""
    low: float
    """This and the following are over the server's reference text, or with none, over the lines given."""
    high: float
    mean: float
    spread: float
    highest: list[str]
    """The words on which its mean is highest."""
    lowest: list[str]


class Map(_Answer):
    translations: tuple[str, str]
    """Of the two sentences, by greedy search."""
    words: list[str]
    """The first sentence's or, at a site of the decoder, those of the second translation."""
    effects: list[list[float]]
    """For each layer and word, how far its patch moves the model towards the second translation: 1 is all the way."""


class Refusal(_Answer):
    detail: str
    """What is wrong, and the remedy."""
