"""Patches and decoder dumps in checked translation, which splits lines and may not take the best hypothesis."""

import numpy as np

from fairseq_neuron_steer.checking.attempts import Attempt
from fairseq_neuron_steer.checking.recordings import record_returned_texts
from fairseq_neuron_steer.checking.splitting import Part
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.requests import Search

LINE, RECORD = "He is not here today. Call him.", RecordSettings(None, "layer,decoder-ffn")


def test_a_patched_line_is_not_split_since_its_donor_is_whole(t5):
    donor = "She is not here today. Call her tomorrow."
    assert t5.steered(patch="2:*", patch_from=[donor]).translate(LINE) == t5.translate(donor, raw=True)


def test_a_decoder_dump_has_the_words_of_every_sentence_of_the_line(t5):
    (result,) = t5.run(t5.checker.requests([LINE], t5.plan, Search(2), RECORD))
    assert (result.recording.words, result.recording.output_words) == (LINE.split(), result.text.split())
    assert result.recording["decoder-ffn"].shape[1] == len(result.text.split())


def test_a_decoder_dump_follows_the_hypothesis_that_was_chosen(t5):
    (request,) = t5.requests(["Call him."], search=Search(3), record=RECORD)
    (result,) = t5.run([request])
    text = t5.decode(result.hypotheses[2]["tokens"])
    attempt = Attempt(Part(None, request.sentence, {}), request, result, 2, text)
    record_returned_texts([attempt], t5.engine, None)
    found = attempt.result.recording
    (wanted,) = t5.activations(["Call him."], "decoder-ffn", targets=[text])
    assert found.output_words == text.split() != result.text.split()
    np.testing.assert_allclose(found["decoder-ffn"], wanted, atol=1e-2, rtol=1e-3)
