"""What a probe's accuracy is read against: majority baselines, a control task, and misspelt text."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from fairseq_neuron_steer.analysis.probes.corpus import Corpus
from fairseq_neuron_steer.files.errors import UserError

_SHORTEST_MISSPELT = 4


def majority_baselines(train: Corpus, test: Corpus) -> dict[str, float]:
    """Always the commonest label; and each word's commonest (for a pair, its second word's), or that if it is new."""
    overall = Counter(train.labels).most_common(1)[0][0]
    seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in train.examples:
        seen[train.tokens(example)[-1]][example.label] += 1
    commonest = {word: counts.most_common(1)[0][0] for word, counts in seen.items()}
    hits = [commonest.get(test.tokens(example)[-1], overall) == example.label for example in test.examples]
    return {"majority": test.labels.count(overall) / len(hits), "word_majority": sum(hits) / len(hits)}


def control_labels(train: Corpus, test: Corpus, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Hewitt and Liang's (2019) control task: each word type gets one label, drawn from the real labels' distribution.

    A probe can learn these only by memorising words.
    """
    words = [corpus.tokens(example)[-1] for corpus in (train, test) for example in corpus.examples]
    numbers = np.unique(train.labels, return_inverse=True)[1]
    type_of = {word: number for number, word in enumerate(dict.fromkeys(words))}
    labels = np.random.default_rng(seed).choice(numbers, len(type_of))[[type_of[word] for word in words]]
    return labels[: len(numbers)], labels[len(numbers) :]


def misspelt(corpus: Corpus, share: float, seed: int = 0) -> Corpus:
    """The corpus with one typing error inside `share` of its words of four letters or more."""
    if not 0 < share <= 1:
        raise UserError(f"--misspell {share} is not a share of the words; give one above 0 and up to 1, such as 0.25")
    draw = random.Random(seed)

    def typed(word: str) -> str:
        if len(word) < _SHORTEST_MISSPELT or not word.isalpha() or draw.random() >= share:
            return word
        at = draw.randrange(1, len(word) - 2)
        swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        dropped, doubled = word[:at] + word[at + 1 :], word[: at + 1] + word[at:]
        return draw.choice([error for error in (swapped, dropped, doubled) if error != word])

    return replace(corpus, sentences=[[typed(word) for word in sentence] for sentence in corpus.sentences])
