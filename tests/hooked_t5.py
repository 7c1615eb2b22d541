"""t5-small in transformers, with plain hooks at the places that the sites name: the truth for causes."""

import contextlib
import functools

import pytest
import torch

PREFIX = "translate English to German: "
PREFIX_TOKENS = 5


@functools.cache
def original():
    transformers = pytest.importorskip("transformers")
    name = "google-t5/t5-small"
    return transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModelForSeq2SeqLM.from_pretrained(name)


def places(site):
    """For each layer, the module whose output is the site; and whether it is the input instead."""
    model, name = original()[1], site.removeprefix("decoder-")
    stack = model.decoder if site.startswith(("decoder-", "cross-")) else model.encoder
    if name in ("embedding", "final"):
        return [stack.block[0] if name == "embedding" else stack.final_layer_norm], name == "embedding"
    find = {
        "layer": lambda block: block.layer[-1],
        "heads": lambda block: block.layer[0].SelfAttention.o,
        "attention": lambda block: block.layer[0].SelfAttention.o,
        "residual": lambda block: block.layer[0],
        "cross-heads": lambda block: block.layer[1].EncDecAttention.o,
        "cross-attention": lambda block: block.layer[1].EncDecAttention.o,
        "ffn": lambda block: block.layer[-1].DenseReluDense.wo,
        "ffn-output": lambda block: block.layer[-1].DenseReluDense.wo,
    }[name]
    return list(map(find, stack.block)), name in ("heads", "cross-heads", "ffn")


@torch.no_grad()
def read(source, target, sites=(), change=lambda site, layer, values: None):
    """The log probabilities [tokens, vocabulary], the target's ids, and each site's [layers, tokens, width].

    `target` is text or ids. `change` may edit a site's values [tokens, width] in place.
    """
    (tokenizer, model), seen = original(), {site: [] for site in sites}

    def visit(site, layer, values):
        values = (values[0] if isinstance(values, tuple) else values)[0]
        change(site, layer, values)
        seen[site].append(values.clone())

    with contextlib.ExitStack() as hooks:
        for site in sites:
            modules, is_input = places(site)
            for layer, module in enumerate(modules):
                register = module.register_forward_pre_hook if is_input else module.register_forward_hook
                hooks.enter_context(register(lambda *call, at=(site, layer): visit(*at, call[-1])))
        labels = tokenizer(target, return_tensors="pt").input_ids if isinstance(target, str) else target[None]
        logits = model(**tokenizer(PREFIX + source, return_tensors="pt"), labels=labels).logits[0]
    return logits.log_softmax(-1), labels[0], {site: torch.stack(layers) for site, layers in seen.items()}


def log_probs(*arguments):
    scores, ids, _ = read(*arguments)
    return scores.gather(1, ids[:, None])[:, 0]
