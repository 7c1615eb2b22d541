"""Turning a Hugging Face T5 into a model folder as fairseq's hub ships one."""

from __future__ import annotations

import io
import json
import os
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import platformdirs
import sentencepiece
import torch
from filelock import FileLock
from torch import Tensor

from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import staged_folder
from fairseq_neuron_steer.modeling.t5 import MODEL_NAME, T5Config

SUPPORTED_MODELS = ("google-t5/t5-small", "google-t5/t5-base", "google-t5/t5-large")
SOURCE_LANG = "en"
SENTENCEPIECE_FILE = "sentencepiece.bpe.model"

_FILES = ("config.json", "spiece.model", "model.safetensors")
_SENTINELS = 100
_ATTENTION = {"SelfAttention": "self_attn", "EncDecAttention": "encoder_attn"}
_LINEAR = {"q": "q_proj", "k": "k_proj", "v": "v_proj", "o": "out_proj", "wi": "fc1", "wo": "fc2"}
_NORMS = {
    "encoder": ("self_attn_layer_norm", "final_layer_norm"),
    "decoder": ("self_attn_layer_norm", "encoder_attn_layer_norm", "final_layer_norm"),
}


def hub_name(name: str) -> str | None:
    """The supported model that `name` means, with or without its publisher."""
    return next((full for full in SUPPORTED_MODELS if name in (full, full.partition("/")[2])), None)


def cached_import(name: str, target_lang: str) -> Path:
    """The folder of a supported model in the user's cache, imported on first use."""
    home = platformdirs.user_cache_path("fairseq-neuron-steer", appauthor=False)
    folder = home / f"{name.replace('/', '--')}-{target_lang}"
    # An import that was killed may have moved only some of its files in.
    files = ("model.pt", SENTENCEPIECE_FILE, f"dict.{SOURCE_LANG}.txt", f"dict.{target_lang}.txt")
    if not all((folder / file).exists() for file in files):
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            if not all((folder / file).exists() for file in files):
                notify(f"importing {name} into {folder}")
                (folder / "model.pt").unlink(missing_ok=True)
                import_model(name, folder, target_lang)
    return folder


def import_model(name: str, folder: PathLike, target_lang: str = "de") -> None:
    """`name` is a supported model on the Hugging Face hub, or a local folder in its layout."""
    config_file, target_lang = _fetch(name, "config.json"), target_lang.lower()
    config = _read_config(config_file)
    task = config["task_specific_params"].get(f"translation_{SOURCE_LANG}_to_{target_lang}")
    if task is None:
        known = [key.rpartition("_")[2] for key in config["task_specific_params"] if key.startswith("translation")]
        raise UserError(f"{name} does not translate into '{target_lang}'; choose from {', '.join(known)}")
    if Path(folder, "model.pt").exists() and not Path(folder, ".imported").exists():
        raise UserError(f"{folder} already holds a model that was not imported; choose another --output")
    pieces_file = _fetch(name, "spiece.model")
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(pieces_file))
    cfg = T5Config(
        _name=MODEL_NAME,
        width=config["d_model"],
        ffn_width=config["d_ff"],
        heads=config["num_heads"],
        encoder_depth=config["num_layers"],
        decoder_depth=config.get("num_decoder_layers") or config["num_layers"],
        position_buckets=config["relative_attention_num_buckets"],
        max_distance=config.get("relative_attention_max_distance", 128),
        norm_epsilon=config["layer_norm_epsilon"],
        prefix_lang=target_lang,
        task_prefix=[piece + 1 for piece in pieces.encode(task["prefix"])],
    )
    checkpoint = {
        "model": _fairseq_weights(_fetch(name, "model.safetensors")),
        "cfg": {
            "model": asdict(cfg),
            "task": {"_name": "translation", "data": ".", "source_lang": SOURCE_LANG, "target_lang": target_lang},
        },
        "optimizer_history": [
            {"criterion_name": "CrossEntropyCriterion", "optimizer_name": "FairseqAdam"}
            | {"lr_scheduler_state": {"best": None}, "num_updates": 0}
        ],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }
    # In memory first: torch reports a full disk as an internal error.
    saved = io.BytesIO()
    torch.save(checkpoint, saved)
    dictionary = "".join(f"{symbol} 1\n" for symbol in _symbols(pieces, config["vocab_size"]))
    with staged_folder(folder) as scratch:
        (scratch / ".imported").write_text(f"{hub_name(name) or Path(name).name}\n", encoding="utf-8")
        shutil.copyfile(pieces_file, scratch / SENTENCEPIECE_FILE)
        for lang in (SOURCE_LANG, target_lang):
            (scratch / f"dict.{lang}.txt").write_text(dictionary, encoding="utf-8")
        (scratch / "model.pt").write_bytes(saved.getbuffer())


def _fetch(name: str, file: str) -> Path:
    if os.path.isdir(name):
        if not Path(name, file).exists():
            raise UserError(f"{name} has no {file}; a T5 folder holds {', '.join(_FILES)}")
        return Path(name, file)
    if (repository := hub_name(name)) is None:
        raise UserError(f"{name} is neither a folder nor a supported model; choose from {', '.join(SUPPORTED_MODELS)}")
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:
        raise UserError(
            f"{file} of {repository} could not be downloaded ({type(error).__name__}); "
            "check the connection, or give a local folder that holds it"
        ) from error


def _read_config(file: Path) -> dict[str, Any]:
    try:
        config = json.loads(file.read_bytes())
        is_supported = (
            config["model_type"] == "t5"
            and config.get("feed_forward_proj", "relu") == "relu"
            and config.get("tie_word_embeddings", True)
            and config["d_kv"] * config["num_heads"] == config["d_model"]
            and config["task_specific_params"]
        )
    except (ValueError, KeyError):
        is_supported = False
    if not is_supported:
        raise UserError(f"{file} does not describe an original T5; use one like {SUPPORTED_MODELS[0]}")
    return config


def _symbols(pieces: sentencepiece.SentencePieceProcessor, size: int) -> list[str]:
    """T5's vocabulary after its three specials and without its last, unused row, which becomes fairseq's BOS."""
    symbols = [pieces.id_to_piece(number) for number in range(len(pieces))]
    symbols += [f"<extra_id_{number}>" for number in reversed(range(_SENTINELS))]
    symbols += [f"madeupword{number:04d}" for number in range(size - len(symbols))]
    return symbols[3 : size - 1]


def _fairseq_weights(file: Path) -> dict[str, Tensor]:
    import safetensors.torch

    try:
        original = safetensors.torch.load_file(file)
    except safetensors.SafetensorError:
        raise UserError(f"{file} is cut short or damaged; download it again") from None
    # T5 has pad, eos, unk in rows 0 to 2, and fairseq has bos before them.
    embeddings = original["shared.weight"].float().roll(1, dims=0)
    tied = ("encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection")
    weights = {f"{name}.weight": embeddings for name in tied}
    for key, tensor in original.items():
        if (module := _module_name(key)) is not None:
            weights[f"{module}.weight"] = tensor.float().clone()
    return weights


def _module_name(key: str) -> str | None:
    if final := re.fullmatch(r"(\w+)\.final_layer_norm\.weight", key):
        return f"{final[1]}.layer_norm"
    match = re.fullmatch(r"(\w+)\.block\.(\d+)\.layer\.(\d)\.(\w+)(?:\.(\w+))?\.weight", key)
    if match is None:
        return None
    stack, layer, position, block, part = match.groups()
    if part == "relative_attention_bias":
        return f"{stack}.position_bias" if block == "SelfAttention" else None
    if block == "layer_norm":
        return f"{stack}.layers.{layer}.{_NORMS[stack][int(position)]}"
    return ".".join(filter(None, (stack, "layers", layer, _ATTENTION.get(block), _LINEAR[part])))
