"""From pairs to a steering file, by any method."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from fairseq_neuron_steer.core.errors import UserError, located
from fairseq_neuron_steer.core.ranking import Amount, Ranking
from fairseq_neuron_steer.core.sentences import Sentence
from fairseq_neuron_steer.core.steering import Steering
from fairseq_neuron_steer.fitting.forcing import Forcing, frozen, quickened
from fairseq_neuron_steer.fitting.held_back import assess
from fairseq_neuron_steer.fitting.learners import GatedLearner, VectorLearner
from fairseq_neuron_steer.fitting.lessons import Lesson, lessons_of, sentences_of, with_alternatives
from fairseq_neuron_steer.fitting.means import fit_means
from fairseq_neuron_steer.fitting.quiet import Quiet, packaged_neutral_text, states_of
from fairseq_neuron_steer.fitting.selection import Selection
from fairseq_neuron_steer.fitting.settings import MEAN_METHODS, FitSettings, Pair
from fairseq_neuron_steer.fitting.training import Training
from fairseq_neuron_steer.translator import Lines, Translator

_HELD_SHARE = 0.1
_MOST_HELD = 40
_SENTENCES_FOR_STATISTICS = 80
# Their activations stay in memory.
_MOST_QUIET_SENTENCES = 2000


def fit(
    model: Translator,
    pairs: Iterable[Pair | tuple[str, str]],
    neutral: Lines = (),
    name: str = "the pairs",
    **settings: Any,
) -> Steering:
    """An edit under which each pair's source is translated as the pair asks. The model is left as it was.

    A plain tuple is a source and its paraphrase. `neutral` lines are ones that the edit must leave alone.
    Keywords are the fields of `FitSettings`, and messages call the pairs `name`.
    """
    chosen = FitSettings(**settings)
    given = [pair if isinstance(pair, Pair) else Pair(*pair) for pair in pairs]
    quiet_lines = [sentence for sentence in model.sentences(neutral, "the neutral text") if sentence.ids]
    chosen.check_inputs(any(pair.translation is not None for pair in given), bool(quiet_lines))
    layers, width = model.info.shape(chosen.site)
    with located("--neurons"):
        count = None if chosen.neurons is None else Amount.parse(chosen.neurons).of(layers * width)
    sides = sentences_of(model, given, name)
    if all(pair.translation is None and to and to.ids == own.ids for pair, (own, to) in zip(given, sides, strict=True)):
        raise UserError(f"{name}: the model sees no pair whose two sides differ; check the columns and the language")
    if chosen.method in MEAN_METHODS:
        both = [(source, paraphrase) for source, paraphrase in sides if paraphrase is not None]
        random.Random(chosen.seed).shuffle(both)
        steering = fit_means(Forcing(model, both[0][0]), both, chosen)
    else:
        forcing = Forcing(quickened(model), sides[0][0])
        lessons = with_alternatives(forcing, lessons_of(forcing, given, sides))
        steering = _learned(model, forcing, lessons, quiet_lines, count, chosen)
    return replace(steering, notes={"pairs": len(given), "seed": chosen.seed, **steering.notes})


def _learned(
    model: Translator,
    forcing: Forcing,
    lessons: Sequence[Lesson],
    neutral: Sequence[Sentence],
    count: int | None,
    settings: FitSettings,
) -> Steering:
    chance = random.Random(settings.seed)
    training, held = _split(lessons, chance)
    sample = states_of(forcing.model, [lesson.source for lesson in training[:_SENTENCES_FOR_STATISTICS]], settings.site)
    quiet = Quiet()
    if settings.method == "gated":
        known = [*_paraphrases(training)[:_MOST_QUIET_SENTENCES], *_some(neutral, _MOST_QUIET_SENTENCES, chance)]
        groups = (known, packaged_neutral_text(model), _paraphrases(held))
        quiet = Quiet(*(states_of(forcing.model, sentences, settings.site) for sentences in groups))
        for states in (quiet.known, quiet.presumed):
            sample += _some(states, _SENTENCES_FOR_STATISTICS, chance)
    tokens, generator = torch.cat(sample, dim=1).float(), torch.Generator().manual_seed(settings.seed)
    learner = GatedLearner(tokens, generator) if settings.method == "gated" else VectorLearner(tokens)
    selection = Selection(learner.spread, count)
    with frozen(model):
        trained = Training(forcing, learner, selection, quiet, settings).run(training, held)
    tensors = trained.tensors if count is None else trained.tensors | {"neurons": selection.kept}
    ranking = Ranking.from_scores(trained.importance.cpu().numpy(), settings.site, model.info.fingerprint, "saliency")
    steering = Steering(settings.method, {key: tensor.cpu() for key, tensor in tensors.items()}, ranking)
    assessment = {"held_back": assess(model, steering, held)} if held else {}
    return replace(steering, notes={"steps": trained.steps, **assessment})


def _split(lessons: Sequence[Lesson], chance: random.Random) -> tuple[list[Lesson], list[Lesson]]:
    """Shuffled lessons to train on, and some to hold back. A repeated source is never on both sides."""
    distinct = {tuple(lesson.source.ids): lesson for lesson in lessons}
    held = _some(list(distinct.values()), min(_MOST_HELD, int(_HELD_SHARE * len(distinct))), chance)
    held_sources = {tuple(lesson.source.ids) for lesson in held}
    training = [lesson for lesson in lessons if tuple(lesson.source.ids) not in held_sources]
    return _some(training, len(training), chance), held


def _paraphrases(lessons: Sequence[Lesson]) -> list[Sentence]:
    return [lesson.paraphrase for lesson in lessons if lesson.paraphrase is not None]


def _some(items: Sequence[Any], most: int, chance: random.Random) -> list[Any]:
    return chance.sample(items, min(most, len(items)))
