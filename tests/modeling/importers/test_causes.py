"""The decoder's sites and patches on each imported family, whose starts, tags and vocabularies differ."""

import numpy as np
import pytest

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.requests import Search

LINES, DONORS = ["The house is small.", "Yes"], ["We know.", "The teacher went to the house."]
SHORT = {"beam": 2, "max_len_a": 0, "max_len_b": 6}


@pytest.mark.parametrize("name", ["marian", "m2m-100", "nllb", "fsmt", "mbart-50", "bart", "flan-t5"])
def test_both_paths_record_alike_and_a_whole_layer_gives_the_donors_scores(name, loaded):
    fast = loaded(name)
    plain = Translator(fast.cfg, fast.task, list(fast.models), fast_path=False)
    # With a row for every token, since a random model may write nothing but tags.
    fields = {
        "search": Search(options=tuple(SHORT.items())),
        "record": RecordSettings(None, "all", "token", with_prefix=True),
    }
    edited = (model.steered(ablate="cross-heads/0:h0,decoder-ffn/1:0-9") for model in (fast, plain))
    for one, other in zip(*(model.run(model.requests(LINES, **fields)) for model in edited), strict=True):
        assert one.recording.output_words == other.recording.output_words and one.recording["cross-heads"].size
        for site, values in one.recording.values[0].items():
            np.testing.assert_allclose(values, other.recording.values[0][site], atol=2e-3, rtol=1e-3, err_msg=site)
    wanted = [each["score"].item() for each in fast.score(DONORS, **SHORT)]
    for neurons in ("0:*", "decoder-layer/1:*"):
        found = fast.steered(patch=neurons, patch_from=DONORS).score(LINES, **SHORT)
        assert [each["score"].item() for each in found] == pytest.approx(wanted, abs=1e-3)
