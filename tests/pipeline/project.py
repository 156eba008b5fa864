"""A real DVC project on a tiny model, driven as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from unspan.project.params import read_yaml

GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@localhost"))
}


@dataclass
class Project:
    root: Path
    bin: Path = Path(sys.executable).parent

    def run(self, *command, fails=False, **variables):
        environment = os.environ | GIT_IDENTITY | variables
        environment["PATH"] = f"{self.bin}{os.pathsep}{environment['PATH']}"
        environment["DVC_SITE_CACHE_DIR"] = str(self.root.parent / "dvc-site-cache")
        # Users' machines write bytecode, which must not make a stage look changed.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        assert (done.returncode != 0) == fails, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def repro(self, *arguments, **variables):
        """The stages that computed something."""
        return stages_run(self.run("dvc", "repro", *arguments, **variables))

    def set(self, changes):
        """Set dotted keys of params.yaml. None removes a key."""
        params = read_yaml(self.root / "params.yaml")
        for dotted, value in changes.items():
            *blocks, key = dotted.split(".")
            block = params
            for name in blocks:
                block = block[name]
            if value is None:
                del block[key]
            else:
                block[key] = value
        YAML().dump(params, self.root / "params.yaml")

    def use_model(self, folder):
        """Make any preset tiny."""
        self.set(
            {
                "models.target.folder": str(folder),
                "models.retrain.folder": str(folder),
                "finetune.epochs": 12,
                "finetune.lr": 1e-2,
                "finetune.freeze_embeddings": False,
                "unlearn.epochs": 2,
                "unlearn.lr": 1e-3,
                # A tiny model always prefers the shortest span. Heat makes its samples differ.
                "span.sampler.temperature": 30,
                "evaluation.max_new_tokens": 8,
            }
        )

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Record the state")

    def git_objects(self):
        return self.run("git", "cat-file", "--batch-all-objects", "--batch")

    def copy(self, destination):
        shutil.copytree(self.root, destination, symlinks=True)
        return Project(destination)

    @property
    def metrics(self):
        return json.loads((self.root / "artifacts/metrics.json").read_text())


def stages_started(output):
    return set(re.findall(r"Running stage '([^']+)'", output))


def stages_run(output):
    """Without those that were skipped, and the two that only steer DVC."""
    skipped = re.findall(r"Running stage '([^']+)':\n> .*\nSkipped", output)
    started = stages_started(output) - set(skipped)
    return {name for name in started if name.partition("@")[0] not in ("plan", "ready")}
