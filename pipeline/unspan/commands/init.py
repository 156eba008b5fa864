"""`unspan init`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from unspan.commands.preset import apply_preset, check_preset
from unspan.core.errors import UnspanError
from unspan.core.files import remove
from unspan.project import paths
from unspan.project.git_dvc import git
from unspan.project.template import TEMPLATE_FILES, copy_template

if TYPE_CHECKING:
    from unspan.commands.init_own import Options

UNFINISHED = Path(".git/unspan-init")  # is there until the project is whole

# Not copied from a checkout, whose own config may name a private remote.
DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
"""

README = """\
# An unspan project

Settings are in `params.yaml`, and `docs/` is the manual. With unspan's environment active:

```sh
dvc repro                    # build whatever is out of date, and print the results
unspan show                  # the forget texts, with their spans
unspan ask "A question?"     # the answers before and after
dvc exp run -S span.tau=0.7  # try another setting; `dvc exp show` compares
```

A request on your own model ends with `unspan release DIR` and `unspan purge`. See `docs/guide.md`.

On a machine without unspan, `make repro` installs it into `.venv` first.

The stages run the copy of unspan in `pipeline/`, so installing another release changes no result.
`unspan upgrade` brings that copy to the installed release. Your own methods go in
`pipeline/plugins/`.
"""


def init_project(folder: Path, preset: str, data: Path | None) -> None:
    check_preset(preset, data)
    _make(folder, lambda: apply_preset(folder, preset, data))


def init_own(folder: Path, options: "Options") -> None:
    from unspan.commands.init_own import SetUp

    inputs = [options.model, options.forget, options.retain, options.corpus]
    try:
        _make(folder, SetUp(folder, options).run, list(filter(None, inputs)))
    except UnspanError as error:
        if re.search(r"\b(data|models|prompt)\.\w", str(error)):
            error.args = (f"{error}\nWith `unspan init`, give a setting as --set KEY=VALUE.",)
        raise


def _make(folder: Path, write_params: Callable[[], None], inputs: Sequence[str] = ()) -> None:
    existed = folder.exists()
    if _was_interrupted(folder, inputs):
        _empty(folder)
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise UnspanError(f"{folder} is not an empty folder. Name a new or empty one.")
    (folder / UNFINISHED).parent.mkdir(parents=True)
    (folder / UNFINISHED).touch()
    try:
        _fill(folder, write_params)
    except BaseException:
        # Leave the folder as it was, so that the same command can be tried again.
        _empty(folder)
        if not existed:
            folder.rmdir()
        raise
    (folder / UNFINISHED).unlink()


def _was_interrupted(folder: Path, inputs: Sequence[str]) -> bool:
    """And nobody has worked in the folder since."""
    if not (folder / UNFINISHED).exists():
        return False
    made = {Path(name).parts[0] for name in TEMPLATE_FILES}
    made |= {".git", "README.md", paths.PARAMS.name, paths.RELEASE.name}
    holds_input = any(Path(path).resolve().is_relative_to(folder.resolve()) for path in inputs)
    names = {path.name.removesuffix(".partial") for path in folder.iterdir()}
    return names <= made and not holds_input


def _empty(folder: Path) -> None:
    """The mark goes last, in case this is interrupted too."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name == ".git"):
        remove(path)


def _fill(folder: Path, write_params: Callable[[], None]) -> None:
    copy_template(folder)
    (folder / ".dvc" / "config").write_text(DVC_CONFIG)
    (folder / "README.md").write_text(README)
    git(folder, "init", "--quiet")
    write_params()
    # `dvc exp run` needs a commit, also from someone who has not told Git their name.
    identity = [
        part
        for key, fallback in (("user.name", "unspan"), ("user.email", "unspan@localhost"))
        for part in ("-c", f"{key}={git(folder, 'config', '--default', fallback, key).strip()}")
    ]
    git(folder, "add", "--all")
    git(folder, *identity, "commit", "--quiet", "--message", "Start an unspan project")
