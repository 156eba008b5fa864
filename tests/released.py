"""The last release, from this repository's history."""

import io
import subprocess
import tarfile
from pathlib import Path

RELEASE = "f04e9d2"
ROOT = Path(__file__).parents[1]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout


def released_preset(name):
    return git("show", f"{RELEASE}:pipeline/unspan/presets/{name}.yaml").decode()


def unpack_release(folder):
    with tarfile.open(fileobj=io.BytesIO(git("archive", RELEASE))) as archive:
        archive.extractall(folder, filter="data")
    return folder
