"""The names that the plugin adds to fairseq's registries."""

from __future__ import annotations

from fairseq.data.encoders import register_bpe
from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, base_architecture
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationConfig, TranslationTask

from fairseq_neuron_steer.modeling.t5 import MODEL_NAME, T5Config, T5Model
from fairseq_neuron_steer.plugin.bpe_codes import BPE_NAME, BpeCodes, BpeCodesConfig


class SteeredTranslationTask(TranslationTask):
    """`translation` under a name for configs. The flags reach it as they reach any task."""


class SteerableTransformerModel(TransformerModel):
    """`transformer` under a name for configs, with the same state dict. Its encoder is hooked like any other."""


def register() -> None:
    register_task("steered_translation", dataclass=TranslationConfig)(SteeredTranslationTask)
    register_model("steerable_transformer")(SteerableTransformerModel)
    register_model_architecture("steerable_transformer", "steerable_transformer")(base_architecture)
    register_model(MODEL_NAME, dataclass=T5Config)(T5Model)
    register_bpe(BPE_NAME, dataclass=BpeCodesConfig)(BpeCodes)
