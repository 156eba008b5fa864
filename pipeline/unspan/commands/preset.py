"""`unspan preset`."""

import filecmp
import re
import shutil
from contextlib import redirect_stdout
from pathlib import Path

from unspan.core.errors import UnspanError
from unspan.core.files import move_aside
from unspan.core.settings import NO_FOLDER
from unspan.project import paths, presets
from unspan.project.edits import Draft
from unspan.project.git_dvc import dvc


def check_preset(name: str, data: Path | None) -> None:
    """Fail before anything is written."""
    presets.require_preset(name)
    if data is None:
        return
    benchmark = Draft(presets.preset_text(name)).validated().data
    if not benchmark.local_copy:
        raise UnspanError(f"The preset {name} generates its data. Leave out --data.")
    # Uncut, since cutting would download a tokenizer.
    update = {"folder": str(data), "tokens": None, **benchmark.changes_for_copy(data)}
    with redirect_stdout(None):
        benchmark.model_copy(update=update).dataset()


def apply_preset(root: Path, name: str, data: Path | None) -> None:
    if not (root / paths.PIPELINE).is_file():
        raise UnspanError(
            "There is no dvc.yaml here. Change to a project's folder, or make one: "
            f"`unspan init DIR --preset {name}`."
        )
    check_preset(name, data)
    params = root / paths.PARAMS
    if params.exists() and _is_edited(root):
        back_up(params)
    params.write_text(_text(name, data), encoding="utf-8")
    benchmark = Draft(presets.preset_text(name)).validated().data
    folder, pattern = benchmark.local_copy or ("", "")
    if data is not None:
        _add_data(root, folder, data, pattern)
        for key, value in benchmark.changes_for_copy(data).items():
            print(f"{data} has no {getattr(benchmark, key)}.json, so {value} stands in for it.")
    elif folder and (root / folder).is_dir():
        print(f"This takes the data from the Hub. To use your copy, add --data {folder}.")


def _text(name: str, data: Path | None) -> str:
    """With `data`, it reads the project's copy of that folder."""
    draft = Draft(text := presets.preset_text(name))
    benchmark = draft.validated().data
    if data is None or not benchmark.local_copy:
        return text
    for key, value in {
        "folder": benchmark.local_copy[0],
        **benchmark.changes_for_copy(data),
    }.items():
        draft.set(f"data.{key}", value)
    return draft.text


def _is_edited(root: Path) -> bool:
    """Whether params.yaml differs from the preset that its header names."""
    found = (root / paths.PARAMS).read_bytes()
    named = re.search(rb"^# Preset `([\w.-]+)`", found, re.MULTILINE)
    if not named or (name := named[1].decode()) not in presets.names():
        return True
    folder, _ = Draft(presets.preset_text(name)).validated().data.local_copy or ("", "")
    copies = None, root / folder, Path(NO_FOLDER)  # the last one lacks every file
    return found not in (_text(name, data).encode() for data in copies)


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
