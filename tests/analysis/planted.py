"""Activations with a known signal, in NeuroX's layout, so that no model has to run."""

import json

import h5py
import numpy as np

from fairseq_neuron_steer.cli.main import main

TAGS = {"the": "DET", "a": "DET", "dog": "NOUN", "fox": "NOUN", "king": "NOUN", "saw": "VERB", "ran": "VERB"}
SHAPE = (2, 10)
NEURON_OF_TAG = {"DET": (0, 3), "NOUN": (1, 2), "VERB": (1, 7)}
CONSTANT = (0, 9)


def write_neurox(path, sentences, arrays):
    with h5py.File(path, "w") as file:
        keys = {}
        for index, (words, values) in enumerate(zip(sentences, arrays, strict=True)):
            file[str(index)] = np.asarray(values, np.float32)
            text = " ".join(words)
            keys[f"{text} (Occurrence {index})" if text in keys else text] = str(index)
        file.create_dataset("sentence_to_index", data=[json.dumps(keys)], dtype=h5py.string_dtype())
    return path


def write_conllu(path, sentences, tag=TAGS.get):
    """Each word's head is the first word."""
    blocks = [
        "".join(
            f"{n}\t{word}\t{word}\t{tag(word)}\t_\t_\t{int(n > 1)}\t{tag(words[0])}>{tag(word)}\t_\t_\n"
            for n, word in enumerate(words, start=1)
        )
        for words in sentences
    ]
    path.write_text("\n".join(blocks) + "\n", "utf-8")
    return path


def planted_corpus(folder, name, count, seed):
    """NAME.conllu and NAME.hdf5, in which one neuron marks each tag, and a loud one means nothing."""
    random = np.random.default_rng(seed)
    sentences = [random.choice(list(TAGS), random.integers(3, 9)).tolist() for _ in range(count)]
    arrays = [random.normal(size=(SHAPE[0], len(words), SHAPE[1])) for words in sentences]
    for words, values in zip(sentences, arrays, strict=True):
        values[0, :, 0] *= 1000
        values[CONSTANT[0], :, CONSTANT[1]] = 0.1
        for position, word in enumerate(words):
            layer, unit = NEURON_OF_TAG[TAGS[word]]
            values[layer, position, unit] += 7
    write_conllu(folder / f"{name}.conllu", sentences)
    write_neurox(folder / f"{name}.hdf5", sentences, arrays)
    return sentences, arrays


def run(*words):
    main([str(word) for word in words])
