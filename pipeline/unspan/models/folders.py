"""The local folders that a model reads beside its own. It needs no torch."""

import json
from pathlib import Path

from unspan.models.hub import opening
from unspan.models.settings import ModelSettings

ADAPTER_CONFIG = "adapter_config.json"


def local_folders(settings: ModelSettings) -> dict[str, Path]:
    """By their key."""
    named = {"tokenizer": settings.tokenizer, "base": settings.base}
    if settings.local and (config := settings.local / ADAPTER_CONFIG).is_file():
        named["base"] = adapter_base(config, settings)[0]
    return {key: Path(path) for key, path in named.items() if path and Path(path).is_dir()}


def adapter_base(config: Path, settings: ModelSettings) -> tuple[str | None, str | None]:
    """With its revision."""
    if settings.base:
        return settings.base, None
    with opening(f"the adapter's {config}"):
        adapter = json.loads(config.read_text(encoding="utf-8"))
    return adapter.get("base_model_name_or_path"), adapter.get("revision")
