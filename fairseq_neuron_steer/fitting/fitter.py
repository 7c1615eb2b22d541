"""From pairs to a steering file, by any method."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from fairseq_neuron_steer.analysis.examples import Example, examples_of, held_back
from fairseq_neuron_steer.edits.ranking import Amount, Ranking
from fairseq_neuron_steer.edits.steering import Steering, load_ranking
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.examples import soft_targets
from fairseq_neuron_steer.fitting.held_back import assess
from fairseq_neuron_steer.fitting.learners import GatedLearner, VectorLearner
from fairseq_neuron_steer.fitting.means import fit_means
from fairseq_neuron_steer.fitting.neutral import NeutralStates, packaged_neutral_text, states_of
from fairseq_neuron_steer.fitting.selection import Selection
from fairseq_neuron_steer.fitting.settings import MEAN_METHODS, FitSettings
from fairseq_neuron_steer.fitting.training import Training
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Lines, Translator

_HELD_SHARE = 0.1
_MOST_HELD = 32
_SENTENCES_FOR_STATISTICS = 80
# Their activations stay in memory.
_MOST_PARAPHRASES, _MOST_NEUTRAL_LINES = 1000, 3000


def fit(
    model: Translator,
    pairs: Iterable[Pair | tuple[str, str]],
    neutral: Lines = (),
    name: str = "the pairs",
    ranking: Ranking | PathLike | None = None,
    **settings: Any,
) -> Steering:
    """An edit under which each pair's source is translated as the pair asks. The model is left as it was.

    A plain tuple is a source and its paraphrase. `neutral` lines are ones that the edit must leave alone.
    A `ranking`, such as a trace's, picks the site and the neurons of a clamp or a mean difference.
    Other keywords are the fields of `FitSettings`, and messages call the pairs `name`.
    """
    ranked = None if ranking is None else load_ranking(ranking, model.info)
    if ranked:
        settings.setdefault("site", ranked.site)
    chosen, model = FitSettings(**settings), model.with_plan(model.plan)
    given = [pair if isinstance(pair, Pair) else Pair(*pair) for pair in pairs]
    neutral_lines = [sentence for sentence in model.sentences(neutral, "the neutral text") if sentence.ids]
    chosen.check_inputs(any(pair.translation is not None for pair in given), bool(neutral_lines), bool(ranked))
    if ranked:
        label = "the ranking" if ranking is ranked else str(ranking)
        if ranked.site != chosen.site:
            raise UserError(f"{label} ranks the site '{ranked.site}', not '{chosen.site}'; drop --site")
        model.info.check(label, ranked.site, ranked.shape, ranked.fingerprint)
    layers, width = model.info.shape(chosen.site)
    with located("--neurons"):
        count = None if chosen.neurons is None else Amount.parse(chosen.neurons).of(layers * width)
    examples = examples_of(model, given, name)
    random.Random(chosen.seed).shuffle(examples)
    if chosen.method in MEAN_METHODS:
        sides = [(example.source, example.paraphrase) for example in examples if example.paraphrase]
        steering = fit_means(model, sides, chosen, ranked)
    else:
        training, held = held_back(examples, _HELD_SHARE, _MOST_HELD)
        steering = _learned(model, training, held, neutral_lines, count, chosen)
        if held:
            steering = replace(steering, notes={**steering.notes, "held_back": assess(model, steering, held)})
    purpose = {"attribute": chosen.attribute, "target_lang": model.target_lang} if chosen.attribute else {}
    return replace(steering, notes={"pairs": len(given), "seed": chosen.seed, **purpose, **steering.notes})


def _learned(
    model: Translator,
    training: Sequence[Example],
    held: Sequence[Example],
    neutral: Sequence[Sentence],
    count: int | None,
    settings: FitSettings,
) -> Steering:
    chance = random.Random(settings.seed)
    targets = soft_targets(model, [*held, *training])
    sample = states_of(model, [example.source for example in training[:_SENTENCES_FOR_STATISTICS]], settings.site)
    spared = None
    if settings.method == "gated":
        known = [*_paraphrases(training)[:_MOST_PARAPHRASES], *_some(neutral, _MOST_NEUTRAL_LINES, chance)]
        groups = (known, [] if neutral else packaged_neutral_text(model), _paraphrases(held))
        spared = NeutralStates(*(states_of(model, sentences, settings.site) for sentences in groups))
        for states in (spared.known, spared.presumed):
            sample += _some(states, _SENTENCES_FOR_STATISTICS, chance)
    tokens = torch.cat(sample, dim=1).float()
    learner = GatedLearner(tokens, torch.Generator().manual_seed(settings.seed)) if spared else VectorLearner(tokens)
    selection = Selection(learner.spread, count)
    trained = Training(model, targets[len(held) :], targets[: len(held)], settings).run(learner, selection, spared)
    tensors = trained.tensors if count is None else trained.tensors | {"neurons": selection.kept}
    ranking = Ranking.from_scores(trained.importance.cpu().numpy(), settings.site, model.info.fingerprint, "saliency")
    return Steering(
        settings.method, {key: tensor.cpu() for key, tensor in tensors.items()}, ranking, {"steps": trained.steps}
    )


def _paraphrases(examples: Sequence[Example]) -> list[Sentence]:
    return [example.paraphrase for example in examples if example.paraphrase is not None]


def _some(items: Sequence[Any], most: int, chance: random.Random) -> list[Any]:
    return chance.sample(items, min(most, len(items)))
