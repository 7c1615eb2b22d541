"""Two views of one translation: what one of its words owes to, and what each decoder layer would have written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.tracing.attribution import attribute
from fairseq_neuron_steer.analysis.tracing.contrasts import GREEDY, Contrast
from fairseq_neuron_steer.analysis.tracing.patches import Patcher, patched
from fairseq_neuron_steer.edits.aiming import parse_words
from fairseq_neuron_steer.edits.patching import Patch, reach_of, word_tokens
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.files.drawn import Drawn
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.records.coloured import ColouredWords
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

_POINTS = 16


@dataclass(frozen=True, eq=False)
class WordAttribution(Drawn):
    """The `neurons` are ranked by their share of the word's `log_prob`, against a site of zeros.

    `source` has, for each source word, how far the log probability falls when that word's embedding is zeroed.
    """

    word: str
    translation: str
    log_prob: float
    neurons: Ranking
    source: ColouredWords


@dataclass(frozen=True, eq=False, repr=False)
class Lens(Drawn):
    """At each of the translation's `tokens`, each layer's `guesses` [layers][tokens] and their `probabilities`.

    `log_probs` [layers, tokens] are those of the translation's own tokens.
    """

    tokens: Sequence[str]
    guesses: Sequence[Sequence[str]]
    probabilities: np.ndarray
    log_probs: np.ndarray

    def __repr__(self) -> str:
        rows = [*((str(layer), row) for layer, row in enumerate(self.guesses)), ("token", self.tokens)]
        widths = [max(map(len, column)) for column in zip(*(cells for _, cells in rows), strict=True)]
        return "\n".join(" ".join([name.ljust(5), *map(str.ljust, cells, widths)]).rstrip() for name, cells in rows)


def attribute_word(
    model: Translator, source: str, word: int | str, site: str | None = None, target: str | None = None
) -> WordAttribution:
    """`word` is a word of the greedy translation, or of `target`: its number from 0, or its first spelling so."""
    patcher = Patcher(model)
    site = patcher.site(site)
    request, read = _read(patcher, source, target)
    text = model.decode(torch.tensor(read.tokens))
    with located(repr(text)):
        number = min(parse_words(str(word), read.words), default=None)
        if number is None:
            raise UserError("no word is named; give one, or its number from 0")
    span = read.word_spans[number]
    places = torch.tensor([at for at in word_tokens(read)[number] if at - patcher.forcing.forced < span.stop])
    contrast = Contrast(request, None, text, text, read, places, places[:0])

    def log_probs(contrasts: Sequence[Contrast], requests: Sequence[Request]) -> list[Tensor]:
        scores = patcher.forcing.scores(requests, [contrast.tokens] * len(requests))
        return list(scores.view(len(requests), -1)[:, places])

    (found,) = attribute(patcher, site, [contrast], patcher.patches(site, [contrast]), _POINTS, log_probs)
    ranking = Ranking.from_scores(-found.neurons.numpy(), site, patcher.info.fingerprint_at(site), "attribution")
    (zeros,), at, sentence = patcher.patches("embedding", [contrast]), patcher.at("embedding"), request.sentence
    reaches = (reach_of(sentence, frozenset([each]), patcher.info.prefix) for each in range(len(sentence.words)))
    requests = [request, *(patched(contrast, at, replace(zeros, reach=reach)) for reach in reaches)]
    whole, *without = patcher.totals(contrast, requests, log_probs)
    coloured = ColouredWords(sentence.words, whole - np.array(without), read.words[number])
    return WordAttribution(read.words[number], text, whole, ranking, coloured)


@torch.no_grad()
def logit_lens(model: Translator, source: str, target: str | None = None) -> Lens:
    """Each decoder layer's output, read as if it were the last's, along the greedy translation or `target`."""
    patcher, site = Patcher(model), "decoder-layer"
    if "decoder-residual" not in patcher.info.shapes:
        raise UserError(
            "this decoder has no residual stream for its output layer to read; use a transformer or T5 model"
        )
    request, read = _read(patcher, source, target)
    (states,), tokens = patcher.states(site, [request], [read]), torch.tensor(read.tokens)
    last = torch.zeros(patcher.info.shape(site), dtype=torch.bool)
    last[-1] = True
    at, reach, rows = patcher.at(site, last), torch.ones(len(tokens), 1), []
    for layer in states.unbind(1):
        # The edits are in the states already.
        patch = Patch(1.0, values={len(last) - 1: layer}, reach=reach)
        aims = {each: aim for each, aim in request.aims.items() if each.site == "decoder-final"} | {at: patch}
        pieces = patcher.forcing.read([replace(request, aims=aims)], [tokens])
        found = zip(*((*scores.max(dim=1), scores.gather(1, own)[:, 0]) for scores, own in pieces), strict=True)
        rows.append([torch.cat(parts).float().cpu() for parts in found])
    best, ids, own = (torch.stack(column) for column in zip(*rows, strict=True))
    spell = patcher.forcing.dictionary
    guesses = [[spell[token] for token in row] for row in ids.long().tolist()]
    return Lens([spell[token] for token in read.tokens], guesses, best.exp().numpy(), own.numpy())


def _read(patcher: Patcher, source: str, target: str | None) -> tuple[Request, Sentence]:
    model = patcher.model
    (request,) = model.requests(source, search=GREEDY)
    if not request.sentence.ids:
        raise UserError("the source is blank; give a sentence")
    if target is not None:
        return request, patcher.forcing.sentence(target, model.target_steps, request.sentence)
    (result,) = map(Notices(model.engine.sources).of_result, model.run([request]))
    return request, model.engine.targets.from_tokens(result.hypotheses[0]["tokens"].cpu(), request.sentence)
