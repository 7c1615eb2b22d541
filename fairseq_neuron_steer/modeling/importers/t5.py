"""T5 and Flan-T5, as the plugin's T5."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.importers.conversion import Converted, Original, checked_activation
from fairseq_neuron_steer.modeling.importers.repository import Repository
from fairseq_neuron_steer.modeling.importers.subwords import Subwords
from fairseq_neuron_steer.modeling.importers.weights import OUTPUT_BIAS, sharing
from fairseq_neuron_steer.modeling.t5 import MODEL_NAME, T5Config, T5Model
from fairseq_neuron_steer.text.language_codes import find_language

DEFAULT_LANGUAGES = ("en", "de")
# What T5 and Flan-T5 were trained with, for a config that lists no prefix.
_USUAL_PREFIXES = {
    ("en", code): f"translate English to {name}: "
    for code, name in (("de", "German"), ("fr", "French"), ("ro", "Romanian"))
}
_ATTENTION = {"SelfAttention": "self_attn", "EncDecAttention": "encoder_attn"}
_LINEAR = {"q": "q_proj", "k": "k_proj", "v": "v_proj", "o": "out_proj"}
_LINEAR |= {"wi": "fc1", "wi_0": "fc1", "wi_1": "up_proj", "wo": "fc2"}
_NORMS = {
    "encoder": ("self_attn_layer_norm", "final_layer_norm"),
    "decoder": ("self_attn_layer_norm", "encoder_attn_layer_norm", "final_layer_norm"),
}


def convert(
    repository: Repository, subwords: Subwords, given: Sequence[str | None], split: Callable[[str], list[str]]
) -> Converted:
    """`split` gives the pieces of a text."""
    config, setting = repository.config, repository.setting
    source, target, prefix = _translation_task(repository, given)
    gating, _, activation = config.get("feed_forward_proj", "relu").rpartition("-")
    original = Original(repository, subwords)
    shares_input, shares_output = sharing(original.tables)
    if not shares_input:
        raise UserError(f"{repository.name} has two tables of input embeddings, which no T5 has; tie them")
    cfg = T5Config(
        _name=MODEL_NAME,
        width=setting("d_model"),
        ffn_width=setting("d_ff"),
        heads=setting("num_heads"),
        head_width=setting("d_kv"),
        encoder_depth=setting("num_layers"),
        decoder_depth=config.get("num_decoder_layers") or setting("num_layers"),
        position_buckets=setting("relative_attention_num_buckets"),
        max_distance=config.get("relative_attention_max_distance", 128),
        norm_epsilon=setting("layer_norm_epsilon"),
        # "gated-gelu" has always meant the tanh form.
        activation=checked_activation("gelu_new" if gating and activation == "gelu" else activation, repository),
        gated=bool(gating),
        tied_output=shares_output,
        scaled_output=config.get("scale_decoder_outputs", config.get("tie_word_embeddings") is not False),
        output_bias=OUTPUT_BIAS in original.tables,
        prefix_lang=target,
        task_prefix=list(map(original.source.dictionary().index, split(prefix.strip()))),
    )
    renamed = {f"{module}.weight": tensor for key, tensor in original.weights.items() if (module := _module_name(key))}
    task = {"_name": "translation", "source_lang": source, "target_lang": target}
    weights = original.fitted(partial(T5Model.empty, cfg), renamed)
    return Converted(cfg, task, weights, dict.fromkeys((source, target), original.source))


def _translation_task(repository: Repository, given: Sequence[str | None]) -> tuple[str, str, str]:
    """The two languages, and the prefix that asks for them."""
    tasks = (repository.config.get("task_specific_params") or {}).items()
    named = ((re.fullmatch(r"translation_(\w+?)_to_(\w+)", name), task) for name, task in tasks)
    prefixes = {(pair[1], pair[2]): task.get("prefix", "") for pair, task in named if pair} or _USUAL_PREFIXES
    usual = DEFAULT_LANGUAGES if DEFAULT_LANGUAGES in prefixes else next(iter(prefixes))
    source = find_language(given[0] or usual[0], {pair[0] for pair in prefixes}, repository.name, "-s")
    targets = [pair[1] for pair in prefixes if pair[0] == source]
    target = find_language(given[1] or usual[1], targets, repository.name, "-t")
    return source, target, prefixes[source, target]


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
    return ".".join(filter(None, (stack, "layers", layer, _ATTENTION.get(block), _LINEAR.get(part, part))))
