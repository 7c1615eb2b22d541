"""How fluent a sentence is, by GPT-2 alone and by SLOR, which discounts rare words."""

from __future__ import annotations

import math
from collections.abc import Sequence

import wordfreq

from fairseq_neuron_steer.language.paraphrase.gpt2 import load_gpt2

# wordfreq's English list ends here; rarer words count as this rare.
_LOWEST_FREQUENCY = 1e-8


def fluencies(sentences: Sequence[str]) -> list[tuple[float, float]]:
    """For each sentence s, `ln p(s) / tokens` and SLOR, `(ln p(s) - sum of ln p(word)) / words`.

    p(s) is GPT-2's, and p(word) is the word's frequency in wordfreq's English corpora.
    """
    if not sentences:
        return []
    gpt2, scores = load_gpt2(exact=False), []
    tokenised = gpt2.tokens(sentences)
    for sentence, tokens, log_probability in zip(sentences, tokenised, gpt2.log_probabilities(tokenised), strict=True):
        words = wordfreq.tokenize(sentence, "en")
        unigrams = sum(math.log(wordfreq.word_frequency(word, "en", minimum=_LOWEST_FREQUENCY)) for word in words)
        scores.append((log_probability / len(tokens), (log_probability - unigrams) / max(len(words), 1)))
    return scores
