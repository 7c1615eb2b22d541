import shutil

import pytest

from fairseq_neuron_steer.experiments.config import SweepConfig
from tests.support import ROOT

EXAMPLES = ROOT / "user_dir_examples"
MADE_BY_THE_SCRIPT = [
    *("input.en", "given.de", "wanted.de", "human.de", "edit.pt", "splits/000.pt", "../active2passive/edit.pt"),
    *("paracorr.json", "maxcorr.json", "probe.json", "random.json", "clamp.pt"),
]


@pytest.mark.parametrize("config", sorted(EXAMPLES.glob("sweeps/*.yaml")), ids=lambda path: path.name)
def test_an_example_sweep_finds_its_texts_and_the_ready_steering_file(config):
    assert SweepConfig.load(config).points[1].settings.vectors == ("passive2active",)


@pytest.mark.parametrize("config", sorted(EXAMPLES.glob("studies/*.yaml")), ids=lambda path: path.name)
def test_a_study_at_full_size_is_a_valid_grid_within_the_limit(config, tmp_path):
    for name in MADE_BY_THE_SCRIPT:
        (tmp_path / "study" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "study" / name).touch()
    points = SweepConfig.load(shutil.copy(config, tmp_path / "study")).points
    assert all(point.settings.has_edits for point in points[1:]) and len(points) > 3
