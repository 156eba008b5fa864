"""Lets DVC notice a change in a local tokenizer, or in a local base model.

dvc.yaml cannot name those, since each may be a Hub id or absent. So the stage `model` depends on a
folder that it fills with links to their files. DVC hashes a dependency after the stage has run.
"""

from collections.abc import Mapping

from unspan.models.folders import local_folders
from unspan.models.settings import ModelSettings
from unspan.project import paths

WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf")


def link_folders(models: Mapping[str, ModelSettings]) -> None:
    """For all models, so that one's stage does not put another's out of date."""
    wanted = {
        paths.LINKS / f"{name}-{key}-{file.name}": file.absolute()
        for name, settings in models.items()
        for key, folder in local_folders(settings).items()
        for file in folder.iterdir()
        if file.is_file() and (key == "base" or file.suffix not in WEIGHTS)
    }
    paths.LINKS.mkdir(parents=True, exist_ok=True)
    for link in [path for path in paths.LINKS.iterdir() if path.is_symlink()]:
        link.unlink()
    for link, file in wanted.items():
        link.symlink_to(file)


def drop_broken_links() -> None:
    """DVC stops at one, even if params.yaml names the folder's new place."""
    for link in paths.LINKS.glob("*"):
        if not link.exists():
            link.unlink()
