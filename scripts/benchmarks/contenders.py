"""The contenders of decoding.py. Each runs in its own process, reads a JSON request and prints a JSON result."""

from __future__ import annotations

import json
import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from measuring import timed

PREFIX = "translate English to German: "
GATE_RANK = 32


def transformer_base(work: str, **_: Any) -> None:
    """A model folder with random weights and a vocabulary of 32,000; 96 sentences of 25 tokens; a vector."""
    import argparse

    import torch
    from fairseq.models.transformer import TransformerModel
    from fairseq.tasks.translation import TranslationConfig, TranslationTask

    folder = Path(work, "base")
    folder.mkdir()
    torch.manual_seed(0)
    for lang in ("en", "de"):
        (folder / f"dict.{lang}.txt").write_text("".join(f"w{number} 1\n" for number in range(31_996)))
    lines = [" ".join(f"w{number}" for number in row) + "\n" for row in torch.randint(31_996, (96, 24)).tolist()]
    (folder / "test.en-de.en").write_text("".join(lines))
    (folder / "few.en").write_text("".join(lines[:16]))
    task = TranslationTask.setup_task(TranslationConfig(data=str(folder), source_lang="en", target_lang="de"))
    args = argparse.Namespace(_name="transformer", arch="transformer", share_decoder_input_output_embed=True)
    model = TransformerModel.build_model(args, task)
    # Plain data only, so that stock fairseq loads it as it is.
    history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}
    cfg = {"model": {**vars(args), "encoder_layers_to_keep": None}, "task": {"_name": "translation"}}
    checkpoint = {"model": model.state_dict(), "cfg": cfg, "optimizer_history": [history], "extra_state": {}}
    torch.save(checkpoint, folder / "model.pt")
    torch.save(torch.randn(6, 512) / 10, folder / "vector.pt")


def _faint_edit(model: Any) -> Any:
    """A gated edit that costs what a fitted one does, and is too faint to change the length of the output."""
    import torch

    from fairseq_neuron_steer import Ranking, Steering
    from fairseq_neuron_steer.edits.methods import METHODS

    layers, width = model.info.shape()
    sizes = {"L": layers, "W": width}
    shapes = METHODS["gated"].shapes.items()
    tensors = {key: torch.randn([sizes.get(letter, GATE_RANK) for letter in letters]) / 1000 for key, letters in shapes}
    return Steering("gated", tensors, Ranking.from_scores(torch.rand(layers, width).numpy()))


def translate(
    model: str,
    lines: list[str],
    beam: int,
    edit: str | None = None,
    precision: str = "fp32",
    fast_path: bool = True,
    **_: Any,
) -> dict[str, Any]:
    from fairseq_neuron_steer import Translator

    translator = Translator.load(model, precision=precision, fast_path=fast_path, device="cpu")
    translator = translator.steered(edit or _faint_edit(translator))
    translator.translate("Hello.", beam=beam, raw=True)
    seconds, found = timed(lambda: translator.score(lines, beam=beam))
    translations = [translator.decode(best["tokens"]) for best in found]
    return {"seconds": seconds, "translations": translations, "scores": [best["score"].item() for best in found]}


def checked(model: str, lines: list[str], beam: int, edit: str | None, **_: Any) -> list[float]:
    """Seconds raw and checked, with the parsers and word lists already loaded."""
    from fairseq_neuron_steer import Translator

    translator = Translator.load(model, device="cpu").steered(*filter(None, [edit]))
    translator.translate(["The doctors in Austria were thanked by you.", "Nurse Ada Quill loves her cats."], beam=beam)
    return [timed(partial(translator.translate, lines, beam=beam, raw=raw))[0] for raw in (True, False)]


def ctranslate2(
    model: str, work: str, lines: list[str], beam: int, precision: str, layouts: int, **_: Any
) -> dict[str, Any]:
    """The fastest of the first few layouts."""
    import ctranslate2
    from transformers import AutoTokenizer

    folder = Path(work, "ctranslate2")
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(model).convert(str(folder))
    tokenizer = AutoTokenizer.from_pretrained(model)
    cores, size = os.cpu_count() or 1, 16 if beam > 1 else 32

    def run(translator: Any, texts: list[str], batch: int) -> Any:
        sources = map(tokenizer.convert_ids_to_tokens, tokenizer([PREFIX + text for text in texts]).input_ids)
        return translator.translate_batch(list(sources), beam_size=beam, max_batch_size=batch)

    seconds = {}
    for replicas, batch in [(cores, size), (cores, 2 * size), (1, 2 * size)][:layouts]:
        threads = {"inter_threads": replicas, "intra_threads": cores // replicas}
        translator = ctranslate2.Translator(str(folder), compute_type=precision, **threads)
        run(translator, ["Hello."] * replicas, 1)
        seconds[f"{replicas} replicas, batch {batch}"] = timed(partial(run, translator, lines, batch))[0]
    best = min(seconds, key=seconds.__getitem__)
    return {"seconds": seconds[best], "layout": best}


def record(model: str, work: str, lines: list[str], precision: str, **_: Any) -> float:
    from fairseq_neuron_steer import Translator

    translator = Translator.load(model, precision=precision, device="cpu")
    translator.record(["Hello."], Path(work, "run.hdf5"))
    return timed(lambda: translator.record(lines, Path(work, "run.hdf5")))[0]


def extract_one_by_one(model: str, work: str, lines: list[str], **_: Any) -> float:
    """As NeuroX extracts: a forward pass, the last sub-word of each word, and a dataset for each sentence."""
    import h5py
    import torch
    from transformers import AutoTokenizer, T5EncoderModel

    tokenizer, encoder = AutoTokenizer.from_pretrained(model), T5EncoderModel.from_pretrained(model)

    @torch.no_grad()
    def run(texts: list[str]) -> None:
        with h5py.File(Path(work, "peer.hdf5"), "w") as file:
            for index, text in enumerate(texts):
                inputs = tokenizer((PREFIX + text).split(), is_split_into_words=True, return_tensors="pt")
                last = {word: position for position, word in enumerate(inputs.word_ids()) if word is not None}
                states = torch.cat(encoder(**inputs, output_hidden_states=True).hidden_states[1:])
                file[str(index)] = states[:, list(last.values())[len(PREFIX.split()) :]].numpy()

    run(["Hello."])
    return timed(lambda: run(lines))[0]


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        outcome = globals()[sys.argv[1]](**json.load(sys.stdin))
    print(json.dumps(outcome))
