import pytest

from fairseq_neuron_steer.experiments.config import SweepConfig
from tests.support import ROOT

EXAMPLES = ROOT / "user_dir_examples"


@pytest.mark.parametrize("config", sorted(EXAMPLES.glob("sweeps/*.yaml")), ids=lambda path: path.name)
def test_an_example_sweep_finds_its_texts_and_the_ready_steering_file(config):
    assert SweepConfig.load(config).points[1].settings.vectors == ("passive2active",)
