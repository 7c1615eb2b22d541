"""Small native models, trained by fairseq-train on a generated grammar with active and passive voice."""

import io
import os
import random
import shutil
import subprocess
import sys

from tests.support import ROOT

NOUNS = {
    "nurse": "Pfleger",
    "teacher": "Lehrer",
    "farmer": "Bauer",
    "baker": "Bäcker",
    "painter": "Maler",
    "fox": "Fuchs",
    "dog": "Hund",
    "king": "König",
}
VERBS = {
    ("saw", "seen"): ("sah", "gesehen"),
    ("found", "found"): ("fand", "gefunden"),
    ("called", "called"): ("rief", "gerufen"),
    ("chased", "chased"): ("jagte", "gejagt"),
}
ADJECTIVES = {"old": "alte", "small": "kleine", "tired": "müde"}
ADVERBS = {"yesterday": "gestern", "often": "oft"}

_TRANSFORMER = [
    *("--arch=transformer", "--encoder-layers=2", "--decoder-layers=2", "--encoder-embed-dim=32"),
    *("--decoder-embed-dim=32", "--encoder-ffn-embed-dim=64", "--decoder-ffn-embed-dim=64"),
    *("--encoder-attention-heads=4", "--decoder-attention-heads=4", "--max-source-positions=128"),
]
_LSTM = [
    *("--arch=lstm", "--encoder-layers=2", "--decoder-layers=2", "--encoder-bidirectional", "--encoder-embed-dim=24"),
    *("--encoder-hidden-size=16", "--decoder-embed-dim=32", "--decoder-hidden-size=32", "--decoder-out-embed-dim=32"),
]
_PRE_NORM = ["--encoder-normalize-before", "--decoder-normalize-before", "--activation-fn=gelu"]
_LEARNED = ["--encoder-learned-pos", "--decoder-learned-pos", "--layernorm-embedding"]
_MULTILINGUAL = [
    "--task=translation_multi_simple_epoch",
    "--lang-pairs=en-de",
    "--encoder-langtok=src",
    "--decoder-langtok",
]
# fairseq's README for IWSLT14, but for the size of the model and the length of the warm-up.
_IWSLT = [
    *("--arch=transformer_iwslt_de_en", "--share-decoder-input-output-embed", "--adam-betas=(0.9, 0.98)"),
    *("--weight-decay=0.0001", "--criterion=label_smoothed_cross_entropy", "--label-smoothing=0.1", "--eval-bleu"),
    *('--eval-bleu-args={"beam": 5, "max_len_a": 1.2, "max_len_b": 10}', "--eval-bleu-detok=moses"),
    *("--eval-bleu-remove-bpe", "--best-checkpoint-metric=bleu", "--maximize-best-checkpoint-metric"),
]
_MBART = ["--task=translation_from_pretrained_bart", "--langs=en,de", "-s", "en", "-t", "de"]

# name: (how text is split, updates, flags of each member). Those with few updates translate badly but stably.
RECIPES = {
    "post": ("words", 400, [_TRANSFORMER]),
    "post-seed2": (
        "words",
        400,
        [[*_TRANSFORMER, "--seed=2", "--arch=steerable_transformer", "--task=steered_translation"]],
    ),
    "pre": ("words", 200, [_TRANSFORMER + _PRE_NORM + _LEARNED]),
    "lstm": ("words", 150, [_LSTM]),
    "chars": ("characters", 30, [_TRANSFORMER]),
    "wmt": ("bpe", 150, [_TRANSFORMER, [*_TRANSFORMER, "--seed=2"]]),
    "iwslt": ("iwslt", 500, [_TRANSFORMER + _IWSLT]),
    "multilingual": ("words", 100, [_TRANSFORMER + _MULTILINGUAL]),
    "mbart": ("words", 100, [_TRANSFORMER + _PRE_NORM + _MBART]),
}


def examples(count, seed=0):
    """Dicts of one event in `active` and `passive` English, and in `active_de` and `passive_de`."""
    draw = random.Random(seed)

    def noun_phrase():
        noun, adjective = draw.choice(list(NOUNS)), draw.choice([None, None, *ADJECTIVES])
        return (f"{adjective} {noun}", f"{ADJECTIVES[adjective]} {NOUNS[noun]}") if adjective else (noun, NOUNS[noun])

    rows = []
    for _ in range(count):
        (agent, agent_de), (patient, patient_de) = noun_phrase(), noun_phrase()
        (past, participle), (past_de, participle_de) = draw.choice(list(VERBS.items()))
        adverb = draw.choice([None, None, *ADVERBS])
        when, when_de = (f" {adverb}", f" {ADVERBS[adverb]}") if adverb else ("", "")
        rows.append(
            {
                "active": f"The {agent} {past} the {patient}{when} .",
                "passive": f"The {patient} was {participle} by the {agent}{when} .",
                "active_de": f"Der {agent_de} {past_de}{when_de} den {patient_de} .",
                "passive_de": f"Der {patient_de} wurde{when_de} vom {agent_de} {participle_de} .",
            }
        )
    return rows


def sentences(count, seed=1, suffix=""):
    """Active and passive sentences in turn; with suffix="_de", their translations."""
    return [row[("active", "passive")[number % 2] + suffix] for number, row in enumerate(examples(count, seed))]


def iwslt_text(line):
    """Raw text with capitals, a hyphen and an apostrophe, from a line of the grammar."""
    return line.replace("old ", "well-known ").replace("small ", "king's ").replace(" .", ".")


TEST_LINES = 11
# Added to every seed of training. No test may depend on it.
SEED = int(os.environ.get("NEURON_STEER_TOY_SEED", 0))


def train(name, folder):
    """Write a model folder that is also a data folder, whose test set is `sentences(TEST_LINES)`."""
    subprocess.run([sys.executable, "-m", "tests.toy", name, str(folder)], cwd=ROOT, check=True, capture_output=True)


def _splitter(kind, folder, corpus):
    if kind == "characters":
        return lambda line: " ".join(line.replace(" ", "▁"))
    if kind == "words":
        return str
    from subword_nmt import apply_bpe, learn_bpe

    codes = io.StringIO()
    if kind == "iwslt":
        from sacremoses import MosesTokenizer

        moses = MosesTokenizer("en")

        def tokenised(line):
            return moses.tokenize(iwslt_text(line), return_str=True).lower()

        learn_bpe.learn_bpe(io.StringIO("\n".join(map(tokenised, corpus))), codes, 200)
        (folder / "code").write_text(codes.getvalue(), "utf-8")
        bpe = apply_bpe.BPE(codes)
        return lambda line: bpe.segment(tokenised(line))
    learn_bpe.learn_bpe(io.StringIO("\n".join(corpus)), codes, 70)
    # As fastBPE writes them: no header, and a count after each merge.
    (folder / "bpecodes").write_text("".join(f"{merge} 1\n" for merge in codes.getvalue().splitlines()[1:]), "utf-8")
    return apply_bpe.BPE(codes).segment


def _run(command, *flags):
    sys.argv = ["fairseq", f"--user-dir={ROOT / 'fairseq_neuron_steer'}", *flags]
    command.cli_main()


def _as_legacy_checkpoint(state):
    """As fairseq saved checkpoints in 2019: flat `args`, and pickled meters."""
    from argparse import Namespace

    from fairseq.logging import meters

    state["args"], state["cfg"] = Namespace(**vars(state["cfg"]["model"])), None
    state["args"].user_dir = None
    state["extra_state"]["train_meters"] = {"loss": meters.AverageMeter(), "wps": meters.TimeMeter()}
    del state["cfg"]


def _train_here(name, folder):
    import torch
    from fairseq_cli import preprocess
    from fairseq_cli import train as fairseq_train

    torch.set_num_threads(1)
    kind, updates, members = RECIPES[name]
    work = folder / "work"
    work.mkdir(parents=True)
    split = _splitter(kind, folder, sentences(500, 0) + sentences(500, 0, "_de"))
    for subset, count, seed in (("train", 3200, 0), ("test", TEST_LINES, 1)):
        for lang, suffix in (("en", ""), ("de", "_de")):
            lines = sentences(count, seed, suffix)
            (work / f"{subset}.{lang}").write_text("".join(split(line) + "\n" for line in lines), "utf-8")
    subsets = [f"--trainpref={work}/train", f"--testpref={work}/test", f"--validpref={work}/test"]
    _run(preprocess, "-s", "en", "-t", "de", *subsets, f"--destdir={folder}", "--joined-dictionary")
    for number, flags in enumerate(members, start=1):
        _run(
            fairseq_train,
            *(str(folder), f"--save-dir={work}/{number}", f"--max-update={updates}", "--batch-size=32", "--cpu"),
            *("--optimizer=adam", "--lr=0.01", "--lr-scheduler=inverse_sqrt", "--warmup-updates=40", "--dropout=0"),
            *("--clip-norm=1", "--required-batch-size-multiple=1", "--num-workers=0"),
            *(["--validate-interval=5"] if kind == "iwslt" else ["--disable-validation"]),
            *("--no-epoch-checkpoints", "--no-save-optimizer-state", "--no-progress-bar", *flags),
            f"--seed={SEED + 1 + ('--seed=2' in flags)}",
        )
        if kind == "iwslt":
            # As fairseq wrote it.
            shutil.copy(work / "1" / "checkpoint_best.pt", folder / "model.pt")
            break
        state = torch.load(work / str(number) / "checkpoint_last.pt", weights_only=True)
        if kind == "bpe":
            _as_legacy_checkpoint(state)
        torch.save(state, folder / (f"model{number}.pt" if len(members) > 1 else "model.pt"))
    shutil.rmtree(work)


if __name__ == "__main__":
    from pathlib import Path

    _train_here(sys.argv[1], Path(sys.argv[2]))
