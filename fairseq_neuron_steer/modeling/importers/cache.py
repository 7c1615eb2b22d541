"""Models that are named as `--model`, imported into the user's cache on first use."""

from __future__ import annotations

import glob
import hashlib
import os
import shutil
from pathlib import Path
from urllib.parse import quote

import platformdirs
from filelock import FileLock

from fairseq_neuron_steer.files.errors import notify
from fairseq_neuron_steer.modeling.importers.families import T5, family_of
from fairseq_neuron_steer.modeling.importers.folder import CHECKPOINT, OLD_MARK, import_model
from fairseq_neuron_steer.modeling.importers.repository import ORIGINAL_T5, Repository, hub_name
from fairseq_neuron_steer.modeling.importers.subwords import SENTENCEPIECE_FILE
from fairseq_neuron_steer.modeling.importers.t5 import DEFAULT_LANGUAGES
from fairseq_neuron_steer.modeling.manifest import Manifest
from fairseq_neuron_steer.text.language_codes import two_letter_code

_READ = ("*.json", "*.safetensors", "pytorch_model*.bin", "*.model", "*.spm", "merges.txt")


def cache_folder() -> Path:
    return platformdirs.user_cache_path("fairseq-neuron-steer", appauthor=False)


def cached_import(model: str, source_lang: str | None, target_lang: str | None) -> Path:
    """`model` is a name on the hub, or a folder of `save_pretrained`. A model that is there asks nothing of the hub."""
    home, key = cache_folder(), _key(model)
    source, target = (lang and (two_letter_code(lang) or quote(lang, safe="")) for lang in (source_lang, target_lang))
    # One folder serves all of a transformer's languages, but T5's prefix is part of its checkpoint.
    pair = source or DEFAULT_LANGUAGES[0], target or DEFAULT_LANGUAGES[1]
    is_original = key.replace("--", "/") in ORIGINAL_T5
    general, of_t5 = home / key, home / (f"{key}-{pair[1]}" if is_original else f"{key}+{'-'.join(pair)}")
    if found := _whole(general, of_t5):
        return found
    repository = Repository(model)
    folder, languages = (of_t5, (source, target)) if family_of(repository) is T5 else (general, (None, None))
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / f".{key}.lock"):
        if not _whole(folder):
            notify(f"importing {model} into {folder}")
            (folder / CHECKPOINT).unlink(missing_ok=True)
            import_model(repository, folder, languages)
    if os.path.isdir(model):
        for other in home.glob(f"{glob.escape(key.rpartition('@')[0])}@*"):
            if not other.name.startswith(key):
                # Of the same folder, before it was saved again.
                shutil.rmtree(other, ignore_errors=True)
    return folder


def _key(model: str) -> str:
    if not os.path.isdir(model):
        name, revision = hub_name(model)
        return name.replace("/", "--") + (f"@{quote(revision, safe='')}" if revision else "")
    folder = Path(model).resolve()
    files = sorted(file for pattern in _READ for file in folder.glob(pattern) if file.is_file())
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    place, state = (hashlib.sha256(ascii(part).encode()).hexdigest()[:8] for part in (str(folder), stamps))
    return f"{folder.name[:40]}-{place}@{state}"


def _whole(*folders: Path) -> Path | None:
    """An import that was killed may have moved only some of its files in."""
    for folder in folders:
        manifest = Manifest.read(folder)
        # The last of an older T5's files to be moved is its sentencepiece model.
        names = manifest.files if manifest else (OLD_MARK, CHECKPOINT, SENTENCEPIECE_FILE)
        if all((folder / name).exists() for name in names):
            return folder
    return None
