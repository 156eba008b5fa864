"""`unspan preset`."""

import filecmp
import re
import shutil
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

from unspan.commands.tools import dvc
from unspan.core.errors import UnspanError
from unspan.project import paths
from unspan.storage.files import move_aside

PRESETS = Path(__file__).resolve().parent.parent / "presets"
# For each source: where its copy goes, and the files that belong to it.
LOCAL_DATA = {"tofu": ("data/tofu", "*.json"), "muse": ("data/muse-news", "*/*.json")}


def names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_text(
    name: str, folder: str | None = None, stand_in: bool = False, home: Path = PRESETS
) -> str:
    """Edited as text, which keeps its comments."""
    if name not in names():
        raise UnspanError(f"There is no preset {name!r}. Choose from {', '.join(names())}.")
    text = (home / f"{name}.yaml").read_text(encoding="utf-8")
    if stand_in:
        text = text.replace("retain_split: raw/retain1", "retain_split: privleak/retain")
    # In every preset the first `folder` is the data's.
    return re.sub(r"folder: .*", f"folder: {folder}", text, count=1) if folder else text


def check_preset(name: str, data: Path | None) -> None:
    """Fail before anything is written."""
    from unspan.data.benchmarks import load_benchmark
    from unspan.project.params import load_params

    preset_text(name)
    if data is None:
        return
    settings = load_params(PRESETS / f"{name}.yaml").data
    if settings.source not in LOCAL_DATA:
        raise UnspanError(f"The preset {name} generates its data. Leave out --data.")
    # Uncut, since cutting would download a tokenizer.
    update: dict[str, object] = {"folder": str(data), "tokens": None}
    if _lacks_retain_set(name, data):
        update["retain_split"] = "privleak/retain"
    with redirect_stdout(None):
        load_benchmark(settings.model_copy(update=update))


def apply_preset(root: Path, name: str, data: Path | None) -> None:
    if not (root / paths.PIPELINE).is_file():
        raise UnspanError(
            "There is no dvc.yaml here. Change to a project's folder, or make one: "
            f"`unspan init DIR --preset {name}`."
        )
    check_preset(name, data)
    source = re.findall(r"source: (\w+)", preset_text(name))[0]
    folder, pattern = LOCAL_DATA.get(source, ("", ""))
    stand_in = data is not None and _lacks_retain_set(name, data)
    params = root / paths.PARAMS
    # The stages run the project's own copy, which may be of a release with fewer keys.
    own = root / "pipeline" / "unspan" / "presets"
    home = own if (own / f"{name}.yaml").is_file() else PRESETS
    if params.exists() and params.read_bytes() not in _unedited(home):
        back_up(params)
    params.write_text(preset_text(name, folder if data else None, stand_in, home), encoding="utf-8")
    if data is not None:
        _add_data(root, folder, data, pattern)
    elif folder and (root / folder).is_dir():
        print(f"This takes the data from the Hub. To use your copy, add --data {folder}.")
    if stand_in:
        print(f"{data} has no raw/retain1.json, so privleak/retain stands in as the retain set.")


def _lacks_retain_set(name: str, data: Path) -> bool:
    return "split: raw/retain1" in preset_text(name) and not (data / "raw/retain1.json").exists()


def _unedited(home: Path) -> set[bytes]:
    folders = [None, *(folder for folder, _ in LOCAL_DATA.values())]
    there = [name for name in names() if (home / f"{name}.yaml").is_file()]
    choices = product(there, folders, (False, True))
    return {preset_text(*choice, home).encode() for choice in choices}


def _add_data(root: Path, name: str, source: Path, pattern: str) -> None:
    """Copy the benchmark's files into the project, so that `dvc push` shares them."""
    folder = root / name
    files = sorted(str(path.relative_to(source)) for path in source.glob(pattern))
    if folder.exists() and filecmp.cmpfiles(source, folder, files, shallow=False)[0] != files:
        back_up(folder)
    if not folder.exists():
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, folder / file)
    dvc(root, "add", name)


def back_up(path: Path) -> None:
    print(f"Kept your {path.name} as {move_aside(path, path.with_name(f'{path.name}.bak'))}.")
