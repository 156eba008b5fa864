"""`unspan init --model --forget --retain`: the params, and the copies of the files."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from unspan.benchmarks.own_files import OwnFiles, as_dataset
from unspan.commands.check import check_lengths, require_consistent
from unspan.commands.git_dvc import dvc
from unspan.core.errors import UnspanError, printable
from unspan.core.examples import Example
from unspan.core.settings import NO_FOLDER
from unspan.data.duplicates import describe
from unspan.data.files import text_files
from unspan.data.user_rows import read_input
from unspan.models.settings import PromptSettings
from unspan.project import paths
from unspan.project.edits import Draft
from unspan.project.params import Params
from unspan.project.presets import OWN_FILES, fitted_training, preset_text

HUB_PREFIX = "hf://datasets/"


def set_up(root: Path, model: str, inputs: Mapping[str, str], assignments: Sequence[str]) -> None:
    """`inputs` are the `forget` and the `retain` file, folder or data set."""
    draft = Draft(preset_text(OWN_FILES))
    files = {name: Path(given) for name, given in inputs.items() if not _on_hub(given)}
    _name_sources(draft, model, inputs)
    params = _with(draft, assignments)
    if not isinstance(params.data, OwnFiles) or params.data.local not in (paths.INPUT, None):
        raise UnspanError("init chooses data.source and data.folder itself. Do not set them.")
    rows = {}
    for name in inputs:
        # From where the user keeps it, so that a message names the file that they know.
        settings, path = getattr(params.data, name), files.get(name)
        original = settings.model_copy(update={"file": str(path)}) if path else settings
        rows[name] = read_input(name, original, Path())
    dataset = as_dataset(rows["forget"], rows["retain"], params.data.held_out)
    print(*describe(dataset), sep="\n")
    try:
        require_consistent(dataset)
    except UnspanError as fault:  # the files can still be mended in the project
        print(f"Warning: {printable(str(fault))}")
    _fit_to_model(draft, assignments, rows["forget"], rows["retain"])
    _with(draft, assignments)
    (root / paths.PARAMS).write_text(draft.text, encoding="utf-8")
    for name, path in files.items():
        _copy(path, root / paths.INPUT / getattr(params.data, name).file)
    if files:
        dvc(root, "add", str(paths.INPUT))


def _on_hub(given: str) -> bool:
    return given.startswith(HUB_PREFIX)


def _name_sources(draft: Draft, model: str, inputs: Mapping[str, str]) -> None:
    if Path(model).is_dir():
        draft.set("models.target.hub", None)
        draft.set("models.target.folder", str(Path(model).resolve()))
    elif Path(model).exists() or model.startswith(("/", ".", "~")):
        raise UnspanError(f"--model is {model}, which is not a folder. Name one, or a Hub id.")
    else:
        draft.set("models.target.hub", model)
    for name, given in inputs.items():
        # Git tracks params.yaml, and a file's own name may say whom it is about.
        suffix = "" if Path(given).is_dir() else Path(given).suffix.lower()
        source = (
            {"hub": given.removeprefix(HUB_PREFIX)} if _on_hub(given) else {"file": name + suffix}
        )
        draft.set(f"data.{name}", source)
    if all(map(_on_hub, inputs.values())):
        draft.set("data.folder", NO_FOLDER)


def _with(draft: Draft, assignments: Sequence[str]) -> Params:
    for assignment in assignments:
        draft.assign(assignment)
    return draft.validated()


def _fit_to_model(
    draft: Draft, assignments: Sequence[str], forget: list[Example], retain: list[Example]
) -> None:
    # These take seconds to import, which a mistake in a file need not wait for.
    from unspan.models.checkpoints import source_encoder
    from unspan.models.pinning import locate
    from unspan.models.sources import load_config

    target, plain = draft.validated().models["target"], PromptSettings()
    source = locate("target", target)
    if not source_encoder(source, target, plain).tokenizer.chat_template:
        draft.set("prompt.template", DoubleQuotedScalarString(plain.template))
    prompt = _with(draft, assignments).prompt
    encoder = source_encoder(source, target, prompt)
    check_lengths(encoder, forget + retain)
    texts = len(encoder.encode_all(forget))
    for key, value in fitted_training(load_config(source).hidden_size, texts).items():
        draft.set(f"unlearn.{key}", value)
    draft.set("audits.settings.relearning.lr", _with(draft, assignments).unlearn.lr)
    print(
        f"The prompt template is {prompt.template!r}. It should be the one that the model learned."
    )


def _copy(source: Path, destination: Path) -> None:
    for file in text_files(source) if source.is_dir() else [source]:
        copy = destination / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
