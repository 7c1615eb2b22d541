import csv

import numpy as np

from fairseq_neuron_steer import Activations
from tests.commands import neuron_steer

HEAD = "model: model\ninput: passive.en\nbeam: 1\n"


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def read_rows(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def run_sweep(folder, text, *flags, output="out"):
    (folder / "sweep.yaml").write_text(text, "utf-8")
    return neuron_steer("sweep", folder / "sweep.yaml", "--output", folder / output, *flags)


def assert_same_activations(first, second):
    with Activations.open(first) as one, Activations.open(second) as other:
        assert len(one) == len(other) > 0
        for index in range(len(one)):
            assert one.words(index) == other.words(index)
            np.testing.assert_array_equal(one[index], other[index])
