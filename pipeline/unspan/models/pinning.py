"""From an entry of `models` to the exact files that it means."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from huggingface_hub import hf_hub_download

from unspan.core.errors import UnspanError
from unspan.core.files import hash_files
from unspan.models.folders import ADAPTER_CONFIG, adapter_base
from unspan.models.hub import first_held, opening
from unspan.models.settings import ModelSettings
from unspan.models.shapes import vocabulary
from unspan.models.sources import Source, load_config

CONFIG = "config.json"
_WEIGHTS = {
    CONFIG: (
        *("model.safetensors", "model.safetensors.index.json"),
        *("pytorch_model.bin", "pytorch_model.bin.index.json"),
    ),
    ADAPTER_CONFIG: ("adapter_model.safetensors", "adapter_model.bin"),
}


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
    base, revision = adapter_base(config, settings)
    if base:
        where = f"the adapter's base; {key}.base names another"
        found, config = _locate(base, revision, settings, key, where)
        if config.name == CONFIG:
            return replace(found, adapter=source)
    beside = found if base else source
    if held(beside, [CONFIG, ADAPTER_CONFIG]) == CONFIG:
        raise UnspanError(
            f"{beside.path} holds both a whole model and an adapter, which may or may not be "
            "merged into it. Move the adapter's two files to a folder of their own. Then name the "
            f"model if it is merged, or else the adapter, with the model as {key}.base."
        )
    raise UnspanError(f"The adapter {source.path} needs a whole model. Name it as {key}.base.")


def named_base(name: str, settings: ModelSettings, source: Source) -> Source | None:
    """What a whole model was fine-tuned from. An adapter's base is part of its source."""
    if source.adapter or not settings.base:
        return None
    key = f"models.{name}"
    base, config = _locate(settings.base, None, settings, key, f"{key}.base")
    if config.name != CONFIG:
        raise UnspanError(
            f"{key}.base is an adapter. Name the whole model that training began from."
        )
    if replace(source, sha256=None) == base:
        raise UnspanError(f"{key}.base is the model itself. Name the one before its fine-tune.")
    sizes = [vocabulary(load_config(model)) for model in (base, source)]
    if sizes[0] != sizes[1]:
        raise UnspanError(
            f"{key}.base has {sizes[0]:,} tokens, and the model has {sizes[1]:,}. Name the model "
            "that it was fine-tuned from, or leave the base out."
        )
    return _hashed(base)


def weight_files(source: Source) -> list[Path]:
    """Of a model that has been loaded, and so is on this disk. An adapter's come last."""
    folder = Path(source.path)
    if source.revision:
        config = held(source, [ADAPTER_CONFIG, CONFIG]) or CONFIG
        with opening(f"the model {source.path!r}"):
            folder = Path(hf_hub_download(source.path, config, revision=source.revision)).parent
    own = sorted(folder.glob("*.bin" if source.pickled else "*.safetensors"))
    return own + (weight_files(source.adapter) if source.adapter else [])


def is_unchanged(source: Source) -> bool:
    """Whether its folder still holds the same weights. The Hub's commits do not change."""
    is_there = all(s.revision or Path(s.path).is_dir() for s in (source, source.adapter) if s)
    return is_there and _hashed(source) == source


def held(source: Source, files: Sequence[str]) -> str | None:
    """The first of the files that it has."""
    with opening(f"the model {source.path!r}"):
        return first_held(source.path, source.revision, files)


def _locate(
    path: str, revision: str | None, settings: ModelSettings, key: str, where: str
) -> tuple[Source, Path]:
    """With its config file."""
    folder = Path(path) if Path(path).is_dir() else None
    with opening(f"the model {path!r} ({where})"):
        name = first_held(path, revision, [ADAPTER_CONFIG, CONFIG]) or CONFIG
        config = folder / name if folder else Path(hf_hub_download(path, name, revision=revision))
    if not config.is_file():
        raise UnspanError(
            f"{path} ({where}) holds no config.json. Name a folder that `save_pretrained` wrote."
        )
    # The Hub's cache names a snapshot's folder after its commit.
    source = Source(path, None if folder else config.parent.name)
    if not (weights := held(source, _WEIGHTS[name])):
        raise UnspanError(f"{path} ({where}) holds no *.safetensors. Name a whole checkpoint.")
    pickled = ".bin" in weights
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
