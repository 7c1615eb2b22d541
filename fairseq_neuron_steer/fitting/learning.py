"""From examples to a trained edit."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence

import torch

from fairseq_neuron_steer.analysis.examples import Example, held_back
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.fitting.examples import soft_targets
from fairseq_neuron_steer.fitting.learners import GatedLearner, VectorLearner
from fairseq_neuron_steer.fitting.neutral import NeutralStates, packaged_neutral_text, states_of
from fairseq_neuron_steer.fitting.sampling import first_within, some
from fairseq_neuron_steer.fitting.selection import Selection
from fairseq_neuron_steer.fitting.settings import FitSettings
from fairseq_neuron_steer.fitting.training import Training
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

_HELD_SHARE = 0.1
_MOST_HELD = 32
_SENTENCES_FOR_STATISTICS = 80
_MOST_PARAPHRASES = 1000
# The activations of neutral text stay in memory, at two bytes each.
_MOST_NEUTRAL_VALUES = 300_000_000
_NEUTRAL_SHARE_BESIDE = 0.25


def learned(
    examples: Mapping[Translator, Sequence[Example]],
    neutral: Sequence[Sentence],
    count: int | None,
    settings: FitSettings,
) -> tuple[Steering, list[Example]]:
    """The edit, and the examples that were held back. Each model after the first is that one under another edit."""
    model, *others = examples
    chance = random.Random(settings.seed)
    training, held = held_back(examples[model], _HELD_SHARE, _MOST_HELD)
    targets = soft_targets(model, [*held, *training])
    targets += [target for each in others for target in soft_targets(each, examples[each])]
    sample = states_of(model, [example.source for example in training[:_SENTENCES_FOR_STATISTICS]], settings.site)
    spared = None
    if settings.method == "gated":
        spared = _neutral_states(list(examples), neutral, training, held, settings.site, chance)
        for states in (spared.known, spared.presumed):
            sample += some(states, _SENTENCES_FOR_STATISTICS, chance)
    tokens = torch.cat(sample, dim=1).float()
    learner = GatedLearner(tokens, torch.Generator().manual_seed(settings.seed)) if spared else VectorLearner(tokens)
    selection = Selection(learner.spread, count)
    trained = Training(model, targets[len(held) :], targets[: len(held)], settings).run(learner, selection, spared)
    tensors = trained.tensors if count is None else trained.tensors | {"neurons": selection.kept}
    fingerprint = model.info.fingerprint_at(settings.site)
    ranking = Ranking.from_scores(trained.importance.cpu().numpy(), settings.site, fingerprint, "saliency")
    on_cpu = {key: tensor.cpu() for key, tensor in tensors.items()}
    return Steering(settings.method, on_cpu, ranking, {"steps": trained.steps}), held


def _neutral_states(
    models: Sequence[Translator],
    neutral: Sequence[Sentence],
    training: Sequence[Example],
    held: Sequence[Example],
    site: str,
    chance: random.Random,
) -> NeutralStates:
    """Of the neutral lines and the paraphrases. Some are read under the other edits."""
    model, *others = models
    lines = [*neutral, *_paraphrases(training)[:_MOST_PARAPHRASES]]
    most_tokens = _MOST_NEUTRAL_VALUES // math.prod(model.info.shape(site))
    lines = first_within(some(lines, len(lines), chance), lambda line: len(line.tokens), most_tokens)
    read: dict[Translator, list[Sentence]] = {each: [] for each in models}
    for line in lines:
        read[chance.choice(others) if others and chance.random() < _NEUTRAL_SHARE_BESIDE else model].append(line)
    return NeutralStates(
        [states for reader, own in read.items() for states in states_of(reader, own, site)],
        states_of(model, [] if neutral else packaged_neutral_text(model), site),
        states_of(model, _paraphrases(held), site),
    )


def _paraphrases(examples: Sequence[Example]) -> list[Sentence]:
    return [example.paraphrase for example in examples if example.paraphrase is not None]
