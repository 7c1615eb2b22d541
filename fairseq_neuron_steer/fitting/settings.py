"""What to fit. Importing this loads neither torch nor fairseq."""

from __future__ import annotations

from dataclasses import dataclass

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, site_name
from fairseq_neuron_steer.edits.ranking import Amount
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.pairs import Pair as Pair
from fairseq_neuron_steer.language.checks.attributes import RULES

LEARNED_METHODS = ("gated", "vector")
MEAN_METHODS = ("mean-diff", "clamp")
# A ready file's name that is not an attribute's.
_SPARSE = "passive2active-sparse"


@dataclass(frozen=True)
class FitSettings:
    """`neurons` is a share or a count, such as "1%". By default, fewer pairs get more `epochs`."""

    method: str = "gated"
    neurons: str | int | None = None
    site: str = DEFAULT_SITE
    epochs: int | None = None
    seed: int = 0
    # What the edit is for. With it, the file is checked in every line that it translates.
    attribute: str | None = None

    def __post_init__(self) -> None:
        methods = (*LEARNED_METHODS, *MEAN_METHODS)
        if self.method not in methods:
            raise UserError(f"--method: '{self.method}' is not one of {', '.join(methods)}")
        if self.attribute == _SPARSE:
            object.__setattr__(self, "attribute", _SPARSE.partition("-")[0])
            object.__setattr__(self, "neurons", self.neurons or "1%")
        if self.attribute not in (None, *RULES):
            raise UserError(
                f"--attribute: '{self.attribute}' has no recipe or checks; choose from {', '.join(RULES)}, "
                "or drop it and give --pairs"
            )
        with located("--site"):
            object.__setattr__(self, "site", site_name(self.site))
        with located("--neurons"):
            if self.neurons is not None and Amount.parse(self.neurons).value == 0:
                raise UserError("an edit of no neurons does nothing; give a share such as 1%, or a count")
        if self.epochs is not None and self.method in MEAN_METHODS:
            raise UserError(f"--method {self.method} is not trained; drop --epochs")
        if self.epochs is not None and self.epochs < 1:
            raise UserError("--epochs must be at least 1")
        if not 0 <= self.seed < 2**63:
            raise UserError(f"--seed: {self.seed} is not a seed; give a whole number from 0")

    def check_text(self, has_text: bool, has_beside: bool) -> None:
        if has_text and self.attribute is None:
            raise UserError(f"--text needs an --attribute to make pairs for; choose from {', '.join(RULES)}")
        if has_text and self.method != "gated":
            raise UserError(
                f"--text makes a gated edit; for --method {self.method}, make --pairs with neuron-steer paraphrase"
            )
        if has_beside and not has_text:
            raise UserError("--beside needs pairs that are made under the other edit; add --attribute and --text")

    def check_inputs(self, has_translations: bool, has_neutral: bool, has_ranking: bool = False) -> None:
        if has_ranking and self.method not in MEAN_METHODS:
            raise UserError(f"--method {self.method} picks its own neurons; drop --ranking, or use --method clamp")
        if has_translations and self.method in MEAN_METHODS:
            raise UserError(
                f"--method {self.method} compares two source sentences, so it cannot use wanted translations; "
                "give --to, or use --method gated or vector"
            )
        if has_neutral and self.method != "gated":
            raise UserError(
                f"--method {self.method} edits every sentence alike, so it cannot leave neutral text alone; "
                "drop --neutral, or use --method gated"
            )
