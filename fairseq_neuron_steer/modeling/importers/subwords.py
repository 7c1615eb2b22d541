"""Each family's tokeniser, as the files that split its text and the number of each piece."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.importers.repository import Repository, damaged, read_json
from fairseq_neuron_steer.modeling.tokenisers import BYTE_SPACE, TOKENIZER_FILE
from fairseq_neuron_steer.text.alignment import CONTINUES, WORD_START

SENTENCEPIECE_FILE = "sentencepiece.bpe.model"
_FAIRSEQ_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
_T5_SENTINELS = 100
_WORD_END = "</w>"
# Only the order of these lists gives the tags their numbers, and the models' files do not hold it.
_M2M_LANGUAGES = {
    "m2m100": (
        "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu "
        "hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt "
        "ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu"
    ),
    "wmt21": "en ha is ja cs ru zh de",
}
_MBART_LANGUAGES = (
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP nl_XX "
    "ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN "
    "pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI"
)


@dataclass(frozen=True)
class Side:
    """The name and content of the file that splits one side's text, and its tokens as the dictionary spells them."""

    file: str
    content: bytes
    tokens: Mapping[str, int]


@dataclass(frozen=True)
class Subwords:
    source: Side
    target: Side
    moses: bool = False
    lowercase: bool = False


def marian(repository: Repository) -> Subwords:
    source = repository.json("vocab.json")
    target = repository.json("target_vocab.json") if repository.tokenizer_config.get("separate_vocabs") else source
    sides = [
        Side(name, _processor(repository.file(name)).serialized_model_proto(), _with_added(tokens, repository))
        for name, tokens in (("source.spm", source), ("target.spm", target))
    ]
    return Subwords(sides[0], sides[1])


def m2m_100(repository: Repository) -> Subwords:
    tokens = repository.json("vocab.json")
    codes = _M2M_LANGUAGES.get(repository.tokenizer_config.get("language_codes", "m2m100"), "")
    tokens |= _numbered((f"__{code}__" for code in codes.split()), len(tokens))
    return _sentencepiece(_processor(repository.file(SENTENCEPIECE_FILE)), _with_added(tokens, repository))


def nllb(repository: Repository) -> Subwords:
    if repository.tokenizer_config.get("legacy_behaviour"):
        raise UserError(
            f"{repository.name} puts its language tag last (legacy_behaviour), which NLLB was not trained with and "
            "which is not supported; use a model that puts it first"
        )
    settings = repository.json("special_tokens_map.json", required=False) | repository.tokenizer_config
    tags = settings.get("extra_special_tokens") or settings.get("additional_special_tokens") or []
    return _fairseq_sentencepiece(repository, [tag["content"] if isinstance(tag, dict) else tag for tag in tags])


def mbart_50(repository: Repository) -> Subwords:
    return _fairseq_sentencepiece(repository, _MBART_LANGUAGES.split())


def t5(repository: Repository) -> Subwords:
    file = repository.file("spiece.model", TOKENIZER_FILE)
    if file.name == TOKENIZER_FILE:
        return _tokenizer_json(read_json(file), file)
    processor = _processor(file)
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(_T5_SENTINELS))]
    return _sentencepiece(processor, _with_added(_numbered(_pieces(processor)), repository, sentinels))


def bart(repository: Repository) -> Subwords:
    file = repository.file(TOKENIZER_FILE, "vocab.json")
    content = read_json(file)
    if file.name != TOKENIZER_FILE:
        model = {"type": "BPE", "vocab": content, "merges": _merges(repository)}
        content = {"version": "1.0", "model": model}
    adds_space = bool(repository.tokenizer_config.get("add_prefix_space"))
    byte_level = {"type": "ByteLevel", "add_prefix_space": adds_space, "trim_offsets": True}
    return _tokenizer_json(content | {"pre_tokenizer": byte_level, "decoder": byte_level}, file, BYTE_SPACE)


def fsmt(repository: Repository) -> Subwords:
    """Back to fairseq's spelling, which marks the pieces that do not end a word."""
    # Of a merge that is listed twice, transformers takes the later rank.
    merges = reversed(dict.fromkeys(reversed(_merges(repository))))
    codes = "".join(f"{line}\n" for line in ["#version: 0.2", *merges]).encode()

    def spelt(token: str) -> str:
        is_whole = token.endswith(_WORD_END) or token in _FAIRSEQ_SPECIALS
        return token.removesuffix(_WORD_END) if is_whole else token + CONTINUES

    source, target = (
        Side("bpecodes", codes, {spelt(token): number for token, number in repository.json(name).items()})
        for name in ("vocab-src.json", "vocab-tgt.json")
    )
    return Subwords(source, target, True, bool(repository.tokenizer_config.get("do_lower_case")))


def _merges(repository: Repository) -> list[str]:
    lines = repository.file("merges.txt").read_text("utf-8", "replace").split("\n")
    return [" ".join(line.split()[:2]) for line in lines if line.strip() and not line.startswith("#version")]


def _fairseq_sentencepiece(repository: Repository, tags: Iterable[str]) -> Subwords:
    """fairseq's four special tokens stand in the place of sentencepiece's three, and the tags follow the pieces."""
    file = repository.file(TOKENIZER_FILE, SENTENCEPIECE_FILE)
    if file.name == TOKENIZER_FILE:
        return _tokenizer_json(read_json(file), file)
    processor = _processor(file)
    tokens = _numbered([*_FAIRSEQ_SPECIALS, *_pieces(processor)[3:]])
    return _sentencepiece(processor, _with_added(tokens, repository, [*tags, "<mask>"]))


def _sentencepiece(processor: Any, tokens: Mapping[str, int]) -> Subwords:
    side = Side(SENTENCEPIECE_FILE, processor.serialized_model_proto(), tokens)
    return Subwords(side, side)


def _tokenizer_json(content: dict[str, Any], file: Path, space: str = WORD_START) -> Subwords:
    """Every dictionary marks a word's start as sentencepiece does, whatever `space` the tokeniser has for it."""
    from tokenizers import Tokenizer

    text = json.dumps(content | {"truncation": None, "padding": None}, ensure_ascii=False)
    try:
        tokens = Tokenizer.from_str(text).get_vocab()
    except Exception as error:  # The library raises nothing narrower.
        raise damaged(file) from error
    side = Side(TOKENIZER_FILE, text.encode(), {token.replace(space, WORD_START): n for token, n in tokens.items()})
    return Subwords(side, side)


def added_words(repository: Repository, side: Side) -> list[str]:
    """The words that fine-tuning added beside a sentencepiece model, which knows nothing of them."""
    if not side.file.endswith((".model", ".spm")):
        return []
    listed = repository.tokenizer_config.get("added_tokens_decoder", {}).values()
    words = [token["content"] for token in listed if not token.get("special") and token["content"] in side.tokens]
    return [word for word in words if word.split() == [word] and word not in _FAIRSEQ_SPECIALS]


def _with_added(tokens: Mapping[str, int], repository: Repository, usual: Iterable[str] = ()) -> dict[str, int]:
    """With the tokens whose numbers the config lists, and then any of the family's `usual` ones that it does not."""
    listed = repository.tokenizer_config.get("added_tokens_decoder", {})
    added = {token["content"]: int(number) for number, token in listed.items()}
    taken = set(tokens.values())
    known = {token: number for token, number in added.items() if number not in taken} | dict(tokens)
    return known | _numbered((token for token in usual if token not in known), len(known))


def _processor(file: Path) -> Any:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=file.read_bytes() or b"empty")
    except RuntimeError:
        raise damaged(file) from None


def _pieces(processor: Any) -> list[str]:
    return processor.id_to_piece(list(range(len(processor))))


def _numbered(tokens: Iterable[str], start: int = 0) -> dict[str, int]:
    return {token: number for number, token in enumerate(dict.fromkeys(tokens), start)}
