"""The plugin: what it registers with fairseq, and what it patches there for want of a seam."""

from __future__ import annotations

import functools
import os

import fairseq_neuron_steer.modeling  # noqa: F401 (first, because it imports fairseq quietly)

# isort: split
from fairseq import checkpoint_utils, options, utils
from fairseq.data.encoders import register_bpe, register_tokenizer
from fairseq.data.encoders.moses_tokenizer import MosesTokenizerConfig
from fairseq.data.encoders.sentencepiece_bpe import SentencepieceConfig
from fairseq.dataclass import FairseqDataclass
from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import base_architecture
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationConfig
from fairseq.tasks.translation_from_pretrained_bart import TranslationFromPretrainedBARTTask

from fairseq_neuron_steer.modeling import (
    checkpoints,
    pretokenisers,
    t5,
    tagged_task,
    tokenisers,
    transformer,
    unpickling,
)
from fairseq_neuron_steer.modeling.encoder import SteerableTransformerModel
from fairseq_neuron_steer.plugin import commands
from fairseq_neuron_steer.plugin.task import SteeredTranslationTask


@functools.cache
def install() -> None:
    """Add the plugin to fairseq. Calling this again does nothing."""
    _register()
    # fairseq imports the user dir before it looks this function up, so the flags need no --task.
    options.add_generation_args = commands.with_flags(options.add_generation_args)
    # Every checkpoint is read here, and some versions of fairseq would let it run code.
    checkpoint_utils.load_checkpoint_to_cpu = checkpoints.loader(checkpoint_utils.load_checkpoint_to_cpu)
    # The mBART task still reads self.args, which its base class renamed.
    if "args" not in vars(TranslationFromPretrainedBARTTask):
        TranslationFromPretrainedBARTTask.args = property(lambda task: task.cfg)


def _register() -> None:
    register_task("steered_translation", dataclass=TranslationConfig)(SteeredTranslationTask)
    register_task(tagged_task.TASK_NAME, dataclass=TranslationConfig)(tagged_task.TaggedTask)
    register_model("steerable_transformer")(SteerableTransformerModel)
    register_model_architecture("steerable_transformer", "steerable_transformer")(base_architecture)
    register_model(t5.MODEL_NAME, dataclass=t5.T5Config)(t5.T5Model)
    register_model(transformer.MODEL_NAME, dataclass=transformer.ImportedConfig)(transformer.ImportedTransformer)
    register_bpe(tokenisers.TOKENIZER_NAME, dataclass=tokenisers.HfTokenizerConfig)(tokenisers.HfTokenizer)
    register_bpe(tokenisers.BPE_NAME, dataclass=tokenisers.BpeCodesConfig)(tokenisers.BpeCodes)
    register_bpe(tokenisers.ADDED_WORDS_NAME, dataclass=SentencepieceConfig)(tokenisers.SentencepieceWithWords)
    register_tokenizer("lowercase", dataclass=FairseqDataclass)(pretokenisers.Lowercase)
    for name, moses in (
        ("moses_lowercase", pretokenisers.LowercasedMoses),
        ("moses_normalised", pretokenisers.NormalisedMoses),
        ("moses_normalised_lowercase", pretokenisers.LowercasedNormalisedMoses),
    ):
        register_tokenizer(name, dataclass=MosesTokenizerConfig)(moses)
    for name, truecaser in (("truecase", pretokenisers.Truecase), ("moses_truecase", pretokenisers.TruecasedMoses)):
        register_tokenizer(name, dataclass=pretokenisers.TruecaseConfig)(truecaser)
    unpickling.allow_plain_records()
    # fairseq's list of imported user dirs. Named as one after its import, the package is "not globally unique".
    name, imported = __name__.partition(".")[0], vars(utils.import_user_module).setdefault("memo", set())
    imported |= {os.path.abspath(name), os.path.join(os.path.dirname(utils.__file__), "..", name)}
