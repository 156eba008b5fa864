"""From an entry of `models` to the exact files that it means."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from huggingface_hub import hf_hub_download
from transformers.utils.hub import has_file

from unspan.core.errors import UnspanError
from unspan.core.files import hash_files
from unspan.models.settings import ModelSettings
from unspan.models.sources import Source, opening

ADAPTER_CONFIG = "adapter_config.json"
_SAFE = ("model.safetensors", "model.safetensors.index.json", "adapter_model.safetensors")
_PICKLED = ("pytorch_model.bin", "pytorch_model.bin.index.json", "adapter_model.bin")


def pin(name: str, settings: ModelSettings) -> Source:
    """`locate`, with the hashes of local weights, which take long to read."""
    return _hashed(locate(name, settings))


def locate(name: str, settings: ModelSettings) -> Source:
    key, hub = f"models.{name}", str(settings.hub)
    if not settings.local and (Path(hub).is_dir() or hub.startswith(("/", ".", "~"))):
        raise UnspanError(
            f"{key}.hub is the folder {hub}. Put it under {key}.folder, "
            "where DVC notices when its files change."
        )
    where = f"{key}.folder" if settings.local else f"{key}.hub"
    source, config = _locate(str(settings.local or hub), settings.revision, settings, key, where)
    if config.name != ADAPTER_CONFIG:
        return source
    with opening(f"the adapter {source.path!r}"):
        adapter = json.loads(config.read_text(encoding="utf-8"))
    base = settings.base or str(adapter.get("base_model_name_or_path"))
    revision = None if settings.base else adapter.get("revision")
    where = f"the adapter's base; {key}.base names another"
    return replace(_locate(base, revision, settings, key, where)[0], adapter=source)


def weight_files(source: Source) -> list[Path]:
    """Of a model that has been loaded, and so is on this disk. An adapter's come last."""
    folder = Path(source.path)
    if source.revision:
        config = ADAPTER_CONFIG if holds(source, [ADAPTER_CONFIG]) else "config.json"
        with opening(f"the model {source.path!r}"):
            folder = Path(hf_hub_download(source.path, config, revision=source.revision)).parent
    own = sorted(folder.glob("*.bin" if source.pickled else "*.safetensors"))
    return own + (weight_files(source.adapter) if source.adapter else [])


def is_unchanged(source: Source) -> bool:
    """Whether its folder still holds the same weights. The Hub's commits do not change."""
    is_there = all(s.revision or Path(s.path).is_dir() for s in (source, source.adapter) if s)
    return is_there and _hashed(source) == source


def holds(source: Source, files: Sequence[str]) -> bool:
    with opening(f"the model {source.path!r}"):
        return any(has_file(source.path, file, revision=source.revision) for file in files)


def _locate(
    path: str, revision: str | None, settings: ModelSettings, key: str, where: str
) -> tuple[Source, Path]:
    """With its config file."""
    folder = Path(path) if Path(path).is_dir() else None
    with opening(f"the model {path!r} ({where})"):
        name = ADAPTER_CONFIG if has_file(path, ADAPTER_CONFIG, revision) else "config.json"
        config = folder / name if folder else Path(hf_hub_download(path, name, revision=revision))
    if not config.is_file():
        raise UnspanError(
            f"{path} ({where}) holds no config.json. Name a folder that `save_pretrained` wrote."
        )
    # The Hub's cache names a snapshot's folder after its commit.
    source = Source(path, None if folder else config.parent.name)
    pickled = not holds(source, _SAFE)
    if pickled and not holds(source, _PICKLED):
        raise UnspanError(f"{path} ({where}) holds no *.safetensors. Name a whole checkpoint.")
    if pickled and not settings.allow_pickle:
        raise UnspanError(
            f"{path} has only pickled weights, which can run code as they load. If you trust "
            f"them, set {key}.allow_pickle to true."
        )
    trusted = settings.trust_remote_code
    return replace(source, pickled=pickled, trust_remote_code=trusted), config


def _hashed(source: Source) -> Source:
    source = replace(source, adapter=source.adapter and _hashed(source.adapter))
    folder, pattern = Path(source.path), "*.bin" if source.pickled else "*.safetensors"
    if not folder.is_dir():
        return source
    return replace(source, sha256=hash_files(sorted([*folder.glob(pattern), *folder.glob("*.py")])))
