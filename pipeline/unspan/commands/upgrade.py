"""`unspan upgrade`."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.version import Version
from ruamel.yaml import YAML, AliasEvent

from unspan.commands.preset import back_up
from unspan.core.errors import UnspanError
from unspan.core.files import move_aside, read_fields, replacing, write_bytes, write_text
from unspan.project import paths, template
from unspan.project.edits import Draft
from unspan.project.migrations import keys_without_effect
from unspan.project.params import load_params, read_yaml
from unspan.project.plugins import load_plugins

# Release 0.1 left no record of its files in a project.
FIRST_RELEASE = Path(__file__).with_name("release-0.1.json")
NAMED = 10


def upgrade_project(root: Path, force: bool) -> None:
    """Every check comes before the first change. If it is stopped, it can be run again."""
    release, version = project_release(root), template.installed_version()
    if template.PACKAGE.is_relative_to((root / paths.CODE).resolve()):
        raise UnspanError(
            "This `unspan` runs the project's own copy of the code, so it has nothing newer. "
            "Install the newer release into an environment of its own, and run that one here."
        )
    if Version(release["version"]) > Version(version):
        raise UnspanError(
            f"The project is of unspan {release['version']}, which is newer than the installed "
            f"{version}. Install a newer unspan."
        )
    files, (draft, dropped) = template.shipped_files(), _migrated_params(root)
    new = {name: template.fingerprint(content) for name, content in files.items()}
    changed, edited = _compare(root, release["files"], new)
    if edited and not force:
        more = f" and {len(edited) - NAMED} more" if len(edited) > NAMED else ""
        raise UnspanError(
            f"Upgrading would overwrite your edits to {', '.join(edited[:NAMED])}{more}. Nothing "
            "was changed. Undo them, or run `unspan upgrade --force`, which keeps a copy of each "
            "file. A method of your own belongs in pipeline/plugins, which upgrades leave alone."
        )
    for name in edited:
        print(f"Kept your {name} as {move_aside(root / name, root / paths.REMOVED / name)}.")
    for name in (*changed, *edited):
        if name in files:
            write_bytes(root / name, files[name])
        else:
            _delete(root, root / name)
    if dropped:
        back_up(root / paths.PARAMS)
        write_text(root / paths.PARAMS, draft.text)
        print(f"Removed from params.yaml, where they had no effect: {', '.join(dropped)}.")
    template.write_release(root, files)
    _unlink_from_cache(root)
    if changed or edited:
        print(
            f"Upgraded from {release['version']} to {version}. Your artifacts are as they were. "
            "CHANGELOG.md says what has changed, and how to keep fine-tuned models from being "
            "trained again. Commit the changes, then run `dvc repro`."
        )
    else:
        print(f"The project already has the code of unspan {version}.")
    try:
        load_params(root)
    except UnspanError as error:  # such as a method that was an edit, and must become a plugin
        print(f"One thing is left for you to mend. {error}")


def project_release(root: Path) -> dict[str, Any]:
    """Its `version`, and the fingerprints of the `files` that came with it."""
    if not all((root / part).exists() for part in (paths.PIPELINE, paths.CODE / "unspan")):
        raise UnspanError("There is no unspan project here. Change to a project's folder.")
    return read_fields(root / paths.RELEASE if (root / paths.RELEASE).exists() else FIRST_RELEASE)


def _compare(
    root: Path, old: Mapping[str, str], new: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """The files to write or delete, and those where that would lose an edit."""
    changed, edited = [], []
    for name in sorted({*old, *new}):
        file = root / name
        found = template.fingerprint(file.read_bytes()) if file.exists() else None
        if found == new.get(name):
            continue
        if found in (None, old.get(name)):
            changed.append(name)
        elif old.get(name) != new.get(name):  # an edit stays where the release changes nothing
            edited.append(name)
    return changed, edited


def _migrated_params(root: Path) -> tuple[Draft, list[str]]:
    load_plugins(root)
    raw, draft = read_yaml(root / paths.PARAMS), Draft.of(root / paths.PARAMS)
    dropped = list(keys_without_effect(raw))
    if any(isinstance(event, AliasEvent) for event in YAML().parse(draft.text)):
        # Written out, or a key would go from every run that shares it through a YAML anchor.
        draft.blocks = json.loads(json.dumps(raw))
    for key in dropped:
        draft.remove(key)
    return draft, dropped


def _unlink_from_cache(root: Path) -> None:
    """Release 0.1 hard-linked files to DVC's cache, where an edit to an input changed both."""
    config, setting = root / ".dvc/config", r'\[cache\]\s+type = "hardlink,copy"\s*(?=\[|\Z)'
    if config.exists() and "hardlink,copy" in (text := config.read_text(encoding="utf-8")):
        for file in (root / paths.INPUT.parent).rglob("*"):
            if not file.is_symlink() and file.is_file() and file.stat().st_nlink > 1:
                with replacing(file) as scratch:
                    shutil.copyfile(file, scratch)
        write_text(config, re.sub(rf'{setting}| *type = "hardlink,copy"\n', "", text))


def _delete(root: Path, file: Path) -> None:
    """With the folders that this empties. Python would import one that held only its cache."""
    file.unlink(missing_ok=True)
    parents = (root / parent for parent in file.relative_to(root).parents[:-1])
    for folder in filter(Path.exists, parents):
        if any(path.name != "__pycache__" for path in folder.iterdir()):
            return
        shutil.rmtree(folder)
