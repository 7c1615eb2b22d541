"""The files of a model on the Hugging Face hub, or in a folder that `save_pretrained` wrote."""

from __future__ import annotations

import difflib
import errno
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.formats import refuse_lfs_pointer

CONFIG = "config.json"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# These may be named without their publisher.
ORIGINAL_T5 = ("google-t5/t5-small", "google-t5/t5-base", "google-t5/t5-large")
_WELL_KNOWN = (
    *("Helsinki-NLP/opus-mt-en-de", "facebook/nllb-200-distilled-600M", "facebook/m2m100_418M", "facebook/m2m100_1.2B"),
    *("facebook/wmt19-en-de", "facebook/mbart-large-50-many-to-many-mmt", "facebook/bart-large-cnn"),
    *("google/flan-t5-small", "google/flan-t5-base", "google/flan-t5-large", *ORIGINAL_T5),
)


def is_pretrained_folder(path: Path) -> bool:
    return (path / CONFIG).is_file() and not any(path.glob("*dict*.txt"))


def hub_name(model: str) -> tuple[str, str | None]:
    """The full name, and any revision."""
    name, _, revision = model.partition("@")
    name = next((full for full in ORIGINAL_T5 if full.endswith(f"/{name}")), name)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(?<!\.pt)", name, re.ASCII):
        raise UserError(
            f"{model} is neither a model folder nor a name on the Hugging Face hub; check the path, "
            f"or give a name with its publisher, such as {_nearest(name) or _WELL_KNOWN[0]}"
        )
    return name, revision or None


class Repository:
    """Only data is ever read from it. `revision` is the commit, for a model from the hub."""

    def __init__(self, model: str) -> None:
        self.name = model
        self.revision: str | None = None
        self._folder = Path(model) if os.path.isdir(model) else None
        if self._folder is None:
            self.name, asked = hub_name(model)
            self.revision, self._folder = _resolve(self.name, asked)

    def find(self, file: str) -> Path | None:
        path = self._download(file) if self._folder is None else self._folder / file
        if path is None or not path.is_file():
            return None
        refuse_lfs_pointer(path)
        return path

    def file(self, *names: str) -> Path:
        """The first of these that it has."""
        if path := next(filter(None, map(self.find, names)), None):
            return path
        if self.revision is None:
            remedy = "save both the model and its tokeniser there with save_pretrained"
        elif self._folder is None:
            remedy = "choose a model that transformers loads in PyTorch"
        else:
            remedy = "the hub cannot be reached and the cache holds only part of the model, so connect and run again"
        raise UserError(f"{self.name} has no {' or '.join(names)}; {remedy}")

    def json(self, file: str, required: bool = True) -> dict[str, Any]:
        path = self.file(file) if required else self.find(file)
        return {} if path is None else read_json(path)

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.json(CONFIG)

    @cached_property
    def tokenizer_config(self) -> dict[str, Any]:
        return self.json("tokenizer_config.json", required=False)

    @cached_property
    def generation_config(self) -> dict[str, Any]:
        """Older models keep these settings in their config."""
        return self.json("generation_config.json", required=False) or self.config

    def setting(self, key: str) -> Any:
        if self.config.get(key) is None:
            raise UserError(f"the {CONFIG} of {self.name} has no '{key}'; save the model again with save_pretrained")
        return self.config[key]

    def _download(self, file: str) -> Path | None:
        import huggingface_hub

        try:
            return Path(huggingface_hub.hf_hub_download(self.name, file, revision=self.revision))
        except Exception as error:
            if _status(error) == 404:
                return None
            raise _explained(error, self.name, self.revision) from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise damaged(path)
    return content


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short or damaged; delete it, and download or save it again")


def _resolve(name: str, revision: str | None) -> tuple[str, Path | None]:
    """The commit, which all files then come from; and its folder in the cache, if the hub does not answer."""
    import huggingface_hub as hub

    try:
        # A download alone would fall back on the cache unseen. It leaves the cache a note of the branch's commit.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, CONFIG, revision=revision))
        return Path(hub.hf_hub_download(name, CONFIG, revision=revision)).parent.name, None
    except Exception as error:
        cached = None if isinstance(error, ValueError) else hub.try_to_load_from_cache(name, CONFIG, revision=revision)
        if not isinstance(cached, str):
            raise _explained(error, name, revision) from error
        return Path(cached).parent.name, Path(cached).parent


def _status(error: BaseException) -> int | None:
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((response.status_code for response in responses if response is not None), None)


def _explained(error: Exception, name: str, revision: str | None) -> UserError:
    from huggingface_hub import constants, errors

    spelling = f"check the spelling{f' (did you mean {near}?)' if (near := _nearest(name)) not in (None, name) else ''}"
    if isinstance(error, errors.GatedRepoError):
        problem = f"is gated; accept its terms at {constants.ENDPOINT}/{name}, then run 'hf auth login' or set HF_TOKEN"
    elif isinstance(error, errors.RevisionNotFoundError):
        problem = f"has no revision '{revision}'; give one of its branches, tags or commits"
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        problem = f"is neither a folder nor a model on the hub; {spelling}, or set HF_TOKEN if it is private"
    elif isinstance(error, errors.EntryNotFoundError) and _status(error) == 404:
        problem = f"has no {CONFIG}; choose a model that transformers loads"
    elif getattr(error, "errno", None) in NO_ROOM or "No space left" in str(error):
        problem = f"has no room left in {constants.HF_HUB_CACHE}; free some space, or set HF_HOME to a larger disk"
    elif isinstance(error, PermissionError):
        problem = f"cannot be written to {constants.HF_HUB_CACHE}; set HF_HOME to a folder of your own"
    elif (status := _status(error)) is not None and status < 429:
        problem = f"is not a folder, and the hub does not give it (HTTP {status}); {spelling} and any revision"
    else:
        problem = (
            f"is not a folder or in the cache, and the hub cannot be reached ({type(error).__name__}); "
            "check the connection and HF_HUB_OFFLINE, or give a folder that save_pretrained wrote"
        )
    return UserError(f"{name} {problem}")


def _nearest(name: str) -> str | None:
    own = (full for full in _WELL_KNOWN if full.endswith(f"/{name}"))
    return next(own, None) or next(iter(difflib.get_close_matches(name, _WELL_KNOWN, 1, 0.85)), None)
