"""A steered model of OPUS-MT's shape beside CTranslate2.

The weights are random, so every translation is made the same length.
"""

from __future__ import annotations

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from contenders import _faint_edit
from measuring import NEWS, Row, in_own_process, last_lines, timed

from fairseq_neuron_steer.files.lines import read_lines

VOCABULARY, OUTPUT_TOKENS = 58_101, 28


def prepare(work: Path, text: Path) -> None:
    """Helsinki-NLP/opus-mt-en-de's config, with sentencepiece trained on `text`, in both projects' formats."""
    import ctranslate2
    import sentencepiece
    import torch
    import transformers

    from fairseq_neuron_steer.cli.main import main

    sentencepiece.SentencePieceTrainer.train(input=text, model_prefix=work / "pieces", vocab_size=6000, minloglevel=2)
    pieces = [line.partition("\t")[0] for line in read_lines(work / "pieces.vocab")][3:]
    tokens = ["</s>", "<unk>", *pieces, *(f"▁w{number}x" for number in range(VOCABULARY - 3 - len(pieces))), "<pad>"]
    (work / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
    files = (str(work / name) for name in ("pieces.model", "pieces.model", "vocab.json"))
    transformers.MarianTokenizer(*files, source_lang="en", target_lang="de").save_pretrained(work / "saved")
    shape = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        **{f"{stack}_{name}": value for stack in ("encoder", "decoder") for name, value in shape.items()},
        d_model=512,
        max_position_embeddings=512,
        activation_function="swish",
        scale_embedding=True,
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_()
    model.save_pretrained(work / "saved")
    main(["import-model", str(work / "saved"), "--output", str(work / "imported")])
    ctranslate2.converters.TransformersConverter(str(work / "saved")).convert(str(work / "ctranslate2"))


def ours(work: Path, lines: list[str], beam: int, precision: str) -> float:
    from fairseq_neuron_steer import Translator
    from fairseq_neuron_steer.engine.requests import Search

    model = Translator.load(work / "imported", precision=precision, device="cpu")
    search = Search(beam, max_len_b=OUTPUT_TOKENS, options=(("min_len", OUTPUT_TOKENS), ("max_len_a", 0)))
    steered = model.steered(_faint_edit(model))

    def run(texts: list[str]) -> None:
        results = list(steered.run(steered.requests(texts, search=search)))
        assert all(len(result.hypotheses[0]["tokens"]) == OUTPUT_TOKENS + 1 for result in results)

    run(["Hello."])
    return timed(partial(run, lines))[0]


def theirs(work: Path, lines: list[str], beam: int, precision: str) -> tuple[float, str]:
    """The fastest of three layouts."""
    import ctranslate2
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(model_file=str(work / "pieces.model"))
    cores, size = os.cpu_count() or 1, 16 if beam > 1 else 32
    # Its limit counts the step that we spend on EOS.
    search = {"beam_size": beam, "min_decoding_length": OUTPUT_TOKENS + 1, "max_decoding_length": OUTPUT_TOKENS + 1}

    def run(translator: Any, texts: list[str], batch: int) -> None:
        sources = [[*row, "</s>"] for row in pieces.encode(texts, out_type=str)]
        results = translator.translate_batch(sources, max_batch_size=batch, **search)
        assert all(len(result.hypotheses[0]) == OUTPUT_TOKENS + 1 for result in results)

    seconds = []
    for replicas, batch in [(cores, size), (cores, 2 * size), (1, 2 * size)]:
        threads = {"inter_threads": replicas, "intra_threads": cores // replicas}
        translator = ctranslate2.Translator(str(work / "ctranslate2"), compute_type=precision, **threads)
        run(translator, ["Hello."] * replicas, 1)
        seconds.append((timed(partial(run, translator, lines, batch))[0], f"{replicas} replicas, batch {batch}"))
    return min(seconds)


def rows(args: Namespace, work: Path) -> Iterator[Row]:
    lines = last_lines(args.data / NEWS, args.lines)
    in_own_process(prepare, work, args.data / NEWS)
    for beam in args.beams:
        for precision, peer in (("fp32", "float32"), ("int8", "int8")):
            own = in_own_process(ours, work, lines, beam, precision)
            other, layout = in_own_process(theirs, work, lines, beam, peer)
            speeds = f"{len(lines) / own:.1f} lines/s", f"CTranslate2 {len(lines) / other:.1f} lines/s ({layout})"
            yield f"steered OPUS-MT, {precision}, beam {beam}", *speeds, f"{other / own:.2f}x"
