"""`unspan init --after`: the model and the settings that the earlier project hands on."""

import shutil
from contextlib import chdir
from pathlib import Path

from unspan.benchmarks.earlier import Earlier
from unspan.commands.choices import chosen_run
from unspan.commands.verdict import why_stale
from unspan.core.errors import UnspanError
from unspan.core.files import read_fields
from unspan.erasure.handover import handover
from unspan.erasure.record import file_hashes
from unspan.erasure.state import Released, is_purged, releases
from unspan.objectives.erase import Erase
from unspan.project import paths
from unspan.project.edits import Draft
from unspan.project.params import load_params, read_yaml
from unspan.project.plugins import load_plugins


def follow(root: Path, project: Path, moved: str | None, draft: Draft) -> Earlier:
    """It fills in the draft. `moved` is where the earlier release is now."""
    if not (project / paths.PARAMS).is_file():
        raise UnspanError(
            f"--after is {project}, which is no project. Name the earlier request's folder."
        )
    params = load_params(project)
    load_plugins(root)
    earlier = handover(project, params) if releases(project) or is_purged(project) else None
    if released := releases(project):
        folder = _verified(released[-1], moved)
    elif is_purged(project):
        raise UnspanError(f"{project} was purged without a release, so it has no model to hand on.")
    elif moved:
        raise UnspanError("--after starts from that project's result. Leave out --model.")
    else:
        with chdir(project):
            if stale := why_stale():
                raise UnspanError(f"{project} has no result yet. There, {stale}")
            name = chosen_run(params, None)
        earlier, folder = handover(project, params), _copied_run(root, project, name)
    draft.set("models.target.hub", None)
    draft.set("models.target.folder", str(folder))
    if params.models["target"].trust_remote_code:
        draft.set("models.target.trust_remote_code", True)
    for key, value in read_yaml(project / paths.PARAMS)["prompt"].items():
        draft.set(f"prompt.{key}", value)
    recipe = params.runs["unspan"].objective if "unspan" in params.runs else None
    if isinstance(recipe, Erase) and recipe.answer == "refusal":
        draft.set("runs.unspan.refusal", recipe.refusal)
    assert earlier
    first = earlier.first.source if earlier.first else {}
    if base := params.models["target"].base or (first.get("adapter") and first["path"]):
        draft.set("models.target.base", base)
    return earlier


def _verified(released: Released, moved: str | None) -> Path:
    folder = Path(moved).resolve() if moved else released.folder
    if file_hashes(folder.glob("*.safetensors")) != released.record["models"]["after"]["sha256"]:
        raise UnspanError(
            f"{folder} does not hold the weights that the earlier project released. If you have "
            "moved the release, name its folder with --model."
        )
    return folder


def _copied_run(root: Path, project: Path, name: str) -> Path:
    """The earlier project's purge would remove the run itself."""
    if not read_fields(project / paths.NOTES)["verdicts"][name]["summary"]["passed"]:
        print(f"Warning: the run {name} of {project} has not passed.")
    left_out = shutil.ignore_patterns("seeds", "unspan.json", "history.json")
    source, copy = project / paths.checkpoint(name), root / paths.EARLIER_MODEL
    shutil.copytree(source, copy, ignore=left_out, copy_function=shutil.copyfile)
    print(f"{project} has no release, so its run {name} was copied to {paths.EARLIER_MODEL}.")
    return paths.EARLIER_MODEL
