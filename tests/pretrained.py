"""Small random models of each Hugging Face family, with trained vocabularies, as transformers saves them."""

import functools
import io
import json

import sentencepiece
import tokenizers
import torch
import transformers
from sacremoses import MosesTokenizer
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from tests.support import ROOT

ENGLISH = (ROOT / "fairseq_neuron_steer/fitting/data/neutral.en").read_text("utf-8").splitlines()
GERMAN = [
    line
    for name in ("active", "passive")
    for line in (ROOT / f"user_dir_examples/sweeps/{name}.de").read_text("utf-8").splitlines()
]
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
# The two stacks differ, so that no setting of one can stand in for the other's.
SHAPE = {
    "d_model": 32,
    "max_position_embeddings": 128,
    "encoder_layers": 3,
    "encoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_layers": 2,
    "decoder_attention_heads": 2,
    "decoder_ffn_dim": 64,
}


@functools.cache
def trained(language, kind="unigram", **ids):
    lines, written = {"en": ENGLISH, "de": GERMAN, "both": ENGLISH + GERMAN}[language], io.BytesIO()
    options = {"vocab_size": 300, "hard_vocab_limit": False, "model_type": kind, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=written, **options, **ids)
    return written.getvalue()


def scored_pieces(model):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return [(processor.id_to_piece(number), processor.get_score(number)) for number in range(len(processor))]


def pieces(model):
    return [piece for piece, _ in scored_pieces(model)[3:]]


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def written(file, content):
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(file)


def marian(work, tags=(), separate=False, languages=("en", "de"), **settings):
    source, target = (pieces(trained(language))[::-1] for language in ("en", "de"))
    tokens = numbered(["</s>", "<unk>", *tags, *source, *([] if separate else target), "<pad>"])
    # As in the published models with two vocabularies, both have padding at one number.
    others = (
        numbered([*[*numbered(["</s>", "<unk>", *target, *source])][: len(tokens) - 1], "<pad>"])
        if separate
        else tokens
    )
    tokenizer = transformers.MarianTokenizer(
        *(written(work / f"{language}.spm", trained(language)) for language in ("en", "de")),
        written(work / "source.json", tokens),
        written(work / "target.json", others) if separate else None,
        *languages,
        separate_vocabs=separate,
    )
    ids = {"pad_token_id": tokens["<pad>"], "decoder_start_token_id": tokens["<pad>"], "vocab_size": len(tokens)}
    usual = {"activation_function": "swish", "scale_embedding": True, "share_encoder_decoder_embeddings": not separate}
    return tokenizer, transformers.MarianConfig(**SHAPE | ids | usual | settings)


def m2m_100(work):
    tokens = numbered([*SPECIALS, *pieces(trained("both", "bpe"))[::-1]])
    files = written(work / "tokens.json", tokens), written(work / "spm.model", trained("both", "bpe"))
    return transformers.M2M100Tokenizer(*files), transformers.M2M100Config(**SHAPE, vocab_size=len(tokens) + 108)


def nllb(_work):
    tokens = numbered([*SPECIALS, *pieces(trained("both", "bpe"))])
    halves = ((piece[:cut], piece[cut:]) for piece in tokens for cut in range(1, len(piece)))
    tokenizer = transformers.NllbTokenizer(tokens, [pair for pair in halves if set(pair) <= tokens.keys()])
    return tokenizer, transformers.M2M100Config(**SHAPE, vocab_size=len(tokenizer) + 2)


def fsmt(work, lowercase=False):
    texts = [
        "\n".join(MosesTokenizer(language).tokenize(line, True, True) for line in lines)
        for language, lines in (("en", ENGLISH), ("de", GERMAN))
    ]
    codes = io.StringIO()
    learn_bpe(io.StringIO("\n".join(texts)), codes, 250)
    splitter = BPE(io.StringIO(codes.getvalue()))
    sides = [
        numbered(
            [
                *SPECIALS,
                *(p[:-2] if p.endswith("@@") else f"{p}</w>" for p in splitter.segment(" ".join(text.split())).split()),
            ]
        )
        for text in texts
    ]
    merges = "".join(f"{line} 7\n" for line in codes.getvalue().splitlines()[1:])
    files = [written(work / name, content) for name, content in zip("stm", [*sides, merges.encode()], strict=True)]
    config = transformers.FSMTConfig(**SHAPE, src_vocab_size=len(sides[0]), tgt_vocab_size=len(sides[1]))
    return transformers.FSMTTokenizer(["en", "de"], *files, do_lower_case=lowercase), config


def mbart_50(_work):
    tokenizer = transformers.MBart50Tokenizer(scored_pieces(trained("both")))
    options = {"vocab_size": len(tokenizer), "scale_embedding": True, "activation_function": "relu"}
    return tokenizer, transformers.MBartConfig(**SHAPE, **options, decoder_start_token_id=2)


def bart(_work):
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(ENGLISH + GERMAN, vocab_size=420, special_tokens=SPECIALS, show_progress=False)
    learnt = json.loads(learner.to_str())["model"]
    tokenizer = transformers.BartTokenizer(learnt["vocab"], list(map(tuple, learnt["merges"])))
    # As in the published one, <mask> has no row.
    return tokenizer, transformers.BartConfig(**SHAPE, vocab_size=len(tokenizer) - 1)


def t5_pieces():
    return trained("both", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)


def t5(_work, sentinels=0, **settings):
    tokenizer = transformers.T5Tokenizer(scored_pieces(t5_pieces()), extra_ids=sentinels)
    shape = {"d_model": 32, "d_kv": 8, "num_heads": 4, "d_ff": 40, "num_layers": 3, "num_decoder_layers": 2}
    tasks = {f"translation_en_to_{code}": {"prefix": f"translate into {code}: "} for code in ("de", "fr")}
    # The published ones have rows to spare after their sentinels.
    options = {"vocab_size": len(tokenizer) + 4 * bool(sentinels), "task_specific_params": tasks}
    return tokenizer, transformers.T5Config(**shape | options | settings, decoder_start_token_id=0)


RECIPES = {
    "marian": marian,
    "marian-tags": functools.partial(marian, tags=(">>fra<<", ">>deu<<"), languages=("en", "mul")),
    "marian-separate": functools.partial(marian, separate=True, languages=(None, None), activation_function="relu"),
    "m2m-100": m2m_100,
    "nllb": nllb,
    "fsmt": fsmt,
    "fsmt-lowercase": functools.partial(fsmt, lowercase=True),
    "mbart-50": mbart_50,
    "bart": bart,
    "t5": functools.partial(t5, sentinels=100),
    "flan-t5": functools.partial(t5, num_heads=3, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
    "gated-relu-t5": functools.partial(t5, d_ff=128, feed_forward_proj="gated-relu", tie_word_embeddings=False),
}


def save(name, folder):
    work = folder.with_name(f"{folder.name}-work")
    work.mkdir()
    tokenizer, config = RECIPES[name](work)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if config.model_type == "t5" and config.is_gated_act:
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    if config.model_type == "bart":
        model.generation_config.forced_bos_token_id = 0
    _randomise(model, tokenizer.eos_token_id)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


@torch.no_grad()
def _randomise(model, eos):
    """No bias is zero. Outputs follow their source and end at many lengths, where usual weights repeat one token."""
    random, is_fixed = torch.Generator().manual_seed(0), model.config.model_type in ("marian", "fsmt")
    for name, weight in model.named_parameters():
        if "embed_positions" in name and is_fixed:
            continue
        weight.normal_(0, 0.05 if weight.dim() == 1 else weight.shape[1] ** -0.5, generator=random)
        if "norm" in name and name.endswith("weight"):
            # With both signs, a token is no likelier for having just been read.
            weight += weight.sign()
        elif name.endswith(
            ("q_proj.weight", "embed_tokens.weight", "shared.weight", "lm_head.weight", "output_projection.weight")
        ):
            weight *= 3
        if weight.dim() == 2 and len(weight) > 128:
            weight[eos] *= 2.5
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(0, 0.5, generator=random)
