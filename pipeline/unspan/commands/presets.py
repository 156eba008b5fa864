"""`unspan preset`."""

import filecmp
import re
import shutil
from pathlib import Path

from unspan.commands.tools import dvc
from unspan.core.errors import UnspanError
from unspan.project import paths
from unspan.storage.files import move_aside

PRESETS = Path(__file__).resolve().parent.parent / "presets"
DATA_FOLDER = "data/tofu"


def names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_text(name: str, local_data: bool) -> str:
    if name not in names():
        raise UnspanError(f"There is no preset {name!r}. Choose from {', '.join(names())}.")
    text = (PRESETS / f"{name}.yaml").read_text(encoding="utf-8")
    # In every preset the first `folder` is the data's. Editing the text keeps its comments.
    return re.sub(r"folder: .*", f"folder: {DATA_FOLDER}", text, count=1) if local_data else text


def check_preset(name: str, data: Path | None) -> None:
    """Fail before anything is written."""
    from unspan.data.tofu import tofu_benchmark
    from unspan.project.params import load_params

    preset_text(name, local_data=False)
    if data is None:
        return
    settings = load_params(PRESETS / f"{name}.yaml").data
    if settings.source != "tofu":
        raise UnspanError(f"The preset {name} generates its data. Leave out --data.")
    tofu_benchmark(settings.model_copy(update={"folder": str(data)}))


def apply_preset(root: Path, name: str, data: Path | None) -> None:
    if not (root / paths.PIPELINE).is_file():
        raise UnspanError(
            "There is no dvc.yaml here. Change to a project's folder, or make one: "
            f"`unspan init DIR --preset {name}`."
        )
    check_preset(name, data)
    params, text = root / paths.PARAMS, preset_text(name, data is not None)
    unedited = {preset_text(other, local).encode() for other in names() for local in (False, True)}
    if params.exists() and params.read_bytes() not in unedited:
        _back_up(params)
    params.write_text(text, encoding="utf-8")
    if data is not None:
        _add_data(root, data)


def _add_data(root: Path, source: Path) -> None:
    """Copy the benchmark's files into the project, so that `dvc push` shares them."""
    folder = root / DATA_FOLDER
    files = sorted(path.name for path in source.glob("*.json"))
    if folder.exists() and filecmp.cmpfiles(source, folder, files, shallow=False)[0] != files:
        _back_up(folder)
    if not folder.exists():
        folder.mkdir(parents=True)
        for name in files:
            shutil.copyfile(source / name, folder / name)
    dvc(root, "add", DATA_FOLDER)


def _back_up(path: Path) -> None:
    print(f"Kept your {path.name} as {move_aside(path, path.with_name(f'{path.name}.bak'))}.")
