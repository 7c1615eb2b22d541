"""The steps before sub-words that the plugin adds to fairseq: casing, and Moses with casing or normalisation."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.data.encoders.moses_tokenizer import MosesTokenizer, MosesTokenizerConfig

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.text.casing import Truecaser


class Lowercase:
    def __init__(self, _cfg: Any) -> None:
        pass

    encode = staticmethod(str.lower)
    decode = staticmethod(str)


class LowercasedMoses(MosesTokenizer):
    """In the order of fairseq's recipes. Moses needs the capitals to tell where a sentence ends."""

    def encode(self, text: str) -> str:
        return super().encode(text).lower()


@dataclass
class TruecaseConfig(MosesTokenizerConfig):
    truecase_model: str = field(default="???", metadata={"help": "a Moses truecasing model, or else a dictionary"})


class Truecase:
    def __init__(self, cfg: TruecaseConfig) -> None:
        try:
            self.encode = Truecaser(list(read_lines(cfg.truecase_model)))
        except ValueError:
            raise UserError(
                f"{cfg.truecase_model} is neither a Moses truecasing model nor a dictionary; copy it again"
            ) from None

    decode = staticmethod(str)


class TruecasedMoses(MosesTokenizer):
    def __init__(self, cfg: TruecaseConfig) -> None:
        super().__init__(cfg)
        self._truecase = Truecase(cfg)

    def encode(self, text: str) -> str:
        return self._truecase.encode(super().encode(text))


class NormalisedMoses(MosesTokenizer):
    """As for WMT19: quotes, dashes and full-width marks become plain ones first, and control characters go."""

    def __init__(self, cfg: Any) -> None:
        from sacremoses import MosesPunctNormalizer

        super().__init__(cfg)
        self._normaliser = MosesPunctNormalizer(
            cfg.source_lang, pre_replace_unicode_punct=True, post_remove_control_chars=True
        )

    def encode(self, text: str) -> str:
        return super().encode(self._normaliser.normalize(text))


class LowercasedNormalisedMoses(NormalisedMoses):
    """In the order of transformers."""

    def encode(self, text: str) -> str:
        return super().encode(text.lower())
