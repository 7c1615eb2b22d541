"""What converting any family starts from and ends in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.importers.repository import Repository
from fairseq_neuron_steer.modeling.importers.subwords import Subwords
from fairseq_neuron_steer.modeling.importers.vocabulary import Vocabulary
from fairseq_neuron_steer.modeling.importers.weights import TokenTables, Weights, read_weights, state_dict
from fairseq_neuron_steer.modeling.transformer import ACTIVATIONS


@dataclass(frozen=True)
class Converted:
    """`model` and `task` are the checkpoint's configs. `dictionaries` are by the name in dict.NAME.txt."""

    model: Any
    task: dict[str, Any]
    weights: Weights
    dictionaries: dict[str, Vocabulary]


class Original:
    """A repository's weights, with the tokens' rows in fairseq's order and the rest as they are."""

    def __init__(self, repository: Repository, subwords: Subwords) -> None:
        self._repository, self.weights = repository, read_weights(repository)
        tables = TokenTables.take(self.weights, repository)
        self.source = Vocabulary.of(subwords.source.tokens, len(tables.encoder), repository.name)
        self.target = Vocabulary.of(subwords.target.tokens, len(tables.decoder), repository.name)
        self.tables = tables.reordered(self.source, self.target, self.weights.pop("final_logits_bias", None))

    def fitted(self, build: Callable[[Any], Any], weights: Weights) -> Weights:
        """The state dict of the model that `build` makes for a task, from `weights` and the tables."""
        task = SimpleNamespace(source_dictionary=self.source.dictionary(), target_dictionary=self.target.dictionary())
        return state_dict(build(task), weights | self.tables, self._repository)


def checked_activation(name: str, repository: Repository) -> str:
    if name not in ACTIVATIONS:
        raise UserError(f"{repository.name} has the activation '{name}'; choose a model with {', '.join(ACTIVATIONS)}")
    return name
