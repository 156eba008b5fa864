"""The files that unspan puts into a project, and the record of which release they came from."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path

from unspan.core.files import FORMAT, write_bytes, write_text
from unspan.project import paths

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the template under _template (see pyproject.toml). A checkout is its own.
TEMPLATE = PACKAGE / "_template" if (PACKAGE / "_template").is_dir() else PACKAGE.parent.parent
TEMPLATE_FILES = (
    "dvc.yaml",
    "Makefile",
    "pyproject.toml",
    "constraints.txt",
    "CHANGELOG.md",
    "links/.gitignore",
    "stages",
    "docs",
    "pipeline/plugins/README.md",
    ".gitignore",
    ".dvcignore",
    "data/.gitignore",
    ".dvc/.gitignore",
)


def installed_version() -> str:
    settings = tomllib.loads((TEMPLATE / "pyproject.toml").read_text(encoding="utf-8"))
    return str(settings["project"]["version"])


def shipped_files() -> dict[str, bytes]:
    """By their paths in a project."""
    sources = {name: TEMPLATE / name for name in TEMPLATE_FILES} | {"pipeline/unspan": PACKAGE}
    return {
        (name / file.relative_to(source)).as_posix(): file.read_bytes()
        for name, source in zip(map(Path, sources), sources.values(), strict=True)
        for file in (sorted(source.rglob("[!.]*")) if source.is_dir() else [source])
        if file.is_file() and not {"__pycache__", "_template"} & {*file.relative_to(source).parts}
    }


def copy_template(root: Path) -> None:
    files = shipped_files()
    for name, content in files.items():
        write_bytes(root / name, content)
    write_release(root, files)


def write_release(root: Path, files: Mapping[str, bytes]) -> None:
    hashes = {name: fingerprint(content) for name, content in sorted(files.items())}
    release = {"format": FORMAT, "version": installed_version(), "files": hashes}
    write_text(root / paths.RELEASE, json.dumps(release, indent=0) + "\n")


def fingerprint(content: bytes) -> str:
    """Git may change a checkout's line ends, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
