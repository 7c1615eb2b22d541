"""Answering /neuron and /trace: what happens inside the model, with no edit."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.examples import Example
from fairseq_neuron_steer.analysis.profiles import Profiles
from fairseq_neuron_steer.analysis.tracing.contrasts import contrasts_of
from fairseq_neuron_steer.analysis.tracing.maps import map_of
from fairseq_neuron_steer.analysis.tracing.patches import Patcher
from fairseq_neuron_steer.analysis.words import by_word
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.reports.neuron_views import BY_SPREAD, bare, strongest, z_scores
from fairseq_neuron_steer.serving.catalogue import Catalogue
from fairseq_neuron_steer.serving.schemas import Inspect, Trace
from fairseq_neuron_steer.serving.translating import as_text
from fairseq_neuron_steer.serving.workers import stop_if
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

_WORDS_LISTED = 6


class _Run(Activations):
    """In memory, so that users' text is never written to a disk."""

    def __init__(self, model: Translator, sentences: Sequence[Sentence], site: str) -> None:
        super().__init__("the text")
        requests = model.requests(sentences, record=RecordSettings(None, [site]))
        self.recordings = [each.recording for each in model.run(requests) if each.recording]
        self.site, self.shape = site, model.info.shape(site)

    def __len__(self) -> int:
        return len(self.recordings)

    def _words(self, index: int) -> list[str]:
        return list(map(bare, self.recordings[index].words_at(self.site)))

    def _values(self, index: int) -> np.ndarray:
        return self.recordings[index][self.site]


class _Norms:
    """What each of a site's neurons does on some text."""

    def __init__(self, run: _Run) -> None:
        self.profiles = Profiles(run)
        self.mean = np.concatenate(list(map(by_word, run))).mean(axis=0, dtype=np.float64)


class Inspecting:
    """A word stands out against the `reference` text. With none, against the other words of its request."""

    def __init__(self, model: Translator, catalogue: Catalogue, reference: Sequence[Sentence]) -> None:
        self._model, self._catalogue, self._reference = model, catalogue, reference
        self._norms: dict[str, _Norms] = {}
        self._measuring, self._tracing = threading.Lock(), threading.Lock()
        self.rankings = dict(catalogue.rankings)
        if reference:
            profiles = self._norms_of(DEFAULT_SITE).profiles
            self.rankings.setdefault(BY_SPREAD, Ranking(profiles.widest(), profiles.run.shape))

    def _norms_of(self, site: str) -> _Norms:
        with nullcontext() if site in self._norms else self._measuring:
            if site not in self._norms:
                run = _Run(self._model, self._reference, site)
                self._norms[site] = _Norms(run)
                run.recordings.clear()
            return self._norms[site]

    def neuron(self, asked: Inspect) -> dict[str, Any]:
        site, id = self._catalogue.neuron(asked.neuron)
        run = _Run(self._model, list(self._model.sentences(as_text(asked.text))), site)
        if not self._reference and not len(run):
            raise UserError("the text has no words; type some")
        norms = self._norms_of(site) if self._reference else _Norms(run)
        lines = []
        for recording, values in zip(run.recordings, map(by_word, run), strict=True):
            z = z_scores(values, norms.mean, norms.profiles.spread)
            words = zip(recording.words_at(site), values[:, id].tolist(), z, strongest(z), strict=True)
            lines.append(
                [
                    {"text": word, "value": value, "responders": best.tolist(), "responses": own[best].tolist()}
                    for word, value, own, best in words
                ]
            )
        profile, vocabulary = norms.profiles.profile(id, whole=True), norms.profiles.vocabulary
        highest, lowest = (
            [vocabulary[word][0] for word, _ in end[:_WORDS_LISTED]]
            for end in (profile.highest_words, profile.lowest_words)
        )
        return vars(profile) | {"lines": lines, "highest": highest, "lowest": lowest}

    def trace(self, asked: Trace, left: threading.Event) -> dict[str, Any]:
        """Not through `patch_map`, whose notices would put users' words in the log."""
        first, second = self._model.sentences(as_text([asked.first, asked.second]))
        if not first.ids or not second.ids:
            raise UserError("a map needs two sentences, and one is blank; fill it in")
        # A map's batches are large, so one is made at a time.
        with self._tracing:
            stop_if(left)
            patcher = Patcher(self._model)
            site = patcher.site(asked.site)
            contrasts = contrasts_of(self._model, patcher.forcing, [Example(first, second, None)])
            if not contrasts:
                raise UserError("both sentences get the same translation, so there is nothing to trace; change one")
            found = map_of(patcher, contrasts[0], site)
        return {"translations": (found.plain, found.wanted), "words": found.words, "effects": found.values.tolist()}
