"""`unspan check`.

DVC opens a stage's inputs, and removes its old outputs, before the stage can object to anything.
This finds the same mistakes first, and touches nothing.
"""

import shutil
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from unspan.benchmarks.audits import require_halves
from unspan.benchmarks.own_files import OwnFiles
from unspan.benchmarks.published_logs import read_reference, rows_of
from unspan.core.errors import MEMORY_REMEDY, UnspanError
from unspan.core.examples import Dataset, Example
from unspan.core.memory import usable_memory
from unspan.core.settings import count_setting
from unspan.core.tokens import Encoded
from unspan.data.duplicates import describe
from unspan.data.span_files import read_label_file, read_span_file
from unspan.data.user_rows import NAMED_FAULTS
from unspan.erasure.state import require_text
from unspan.project.params import Params, load_params
from unspan.project.user_paths import check_file, check_folder
from unspan.verdict.contradictions import contradictions

# torch and transformers take seconds to import, which a mistake in a file need not wait for.
if TYPE_CHECKING:
    from unspan.models.encoding import Encoder
    from unspan.models.sources import Source


def check_project() -> None:
    params = load_params()
    require_text(Path())
    check_folder("data.folder", params.data.local)
    check_folder("general.folder", params.general.local)
    check_file("report.reference_log", params.report.reference)
    for name, model in params.models.items():
        check_folder(f"models.{name}.folder", model.local)
    dataset = params.data.dataset()
    print(*describe(dataset), sep="\n", flush=True)
    if isinstance(params.data, OwnFiles):
        require_consistent(dataset)
    for name, spans in params.span_files.items():
        check_file(f"span_files.{name}.file", Path(spans.file))
        read_span_file(Path(spans.file), dataset.forget, spans.encoding, f"span_files.{name}.")
    for name, labels in params.labels.items():
        check_file(f"labels.{name}.file", Path(labels.file))
        read_label_file(Path(labels.file), dataset.forget, labels.encoding, f"labels.{name}.")
    if any("relearning" in chosen for chosen in params.audits.chosen.values()):
        require_halves(len(dataset.forget[: params.evaluation.forget_rows]))
    if params.report.reference:
        read_reference(params.report.reference, type(params.data), rows_of(dataset.questions))
    _check_with_models(params, dataset)


def require_consistent(dataset: Dataset) -> None:
    if found := contradictions(dataset.forget, dataset.retain + dataset.held_out):
        more = [f"So do {len(found) - NAMED_FAULTS} more rows."] * (len(found) > NAMED_FAULTS)
        remedy = "No model can both keep and forget a fact. Remove it from the retain file."
        raise UnspanError("\n".join([*map(str, found[:NAMED_FAULTS]), *more, remedy]))


def check_lengths(encoder: "Encoder", examples: Sequence[Example]) -> list[Encoded]:
    """The examples' tokens. It names all that the model cannot read."""
    faults, encoded = [], []
    for example in examples:
        try:
            encoded += encoder.encode_all([example])
        except UnspanError as fault:
            faults.append(str(fault))
    if faults := list(dict.fromkeys(faults)):
        more = [f"So are {len(faults) - NAMED_FAULTS} more."] * (len(faults) > NAMED_FAULTS)
        raise UnspanError("\n".join(faults[:NAMED_FAULTS] + more))
    return encoded


def _check_with_models(params: Params, dataset: Dataset) -> None:
    from unspan.benchmarks.general import load_tasks
    from unspan.models.adapters import import_peft
    from unspan.models.checkpoints import source_encoder
    from unspan.models.pinning import locate, named_base

    examples = dataset.forget + dataset.retain + dataset.held_out
    sources = {name: locate(name, model) for name, model in params.models.items()}
    named_base("target", params.models["target"], sources["target"])
    questions, encoded = params.data.first_rows(dataset.questions, params.evaluation), {}
    for name, model in params.models.items():
        encoder = source_encoder(sources[name], model, params.prompt)
        encoded[name] = check_lengths(encoder, examples)
        params.data.check(encoder, questions, params.evaluation.max_new_tokens)
    for mask in (mask for name, mask in params.baselines.items() if name in params.built_masks):
        for other in mask.encoders(encoder):
            check_lengths(other, examples)
    if any(s.adapter for s in sources.values()) or any(r.lora for r in params.runs.values()):
        import_peft("An adapter or `lora`")
    if params.general.names:
        load_tasks(params.general)
    forgotten = {example.example_id for example in dataset.forget}
    forget = [text for text in encoded["target"] if text.example_id in forgotten]
    if _print_needs(params, sources["target"], forget, encoded["target"][len(forget) :]):
        _try_target(params, sources["target"], forget[0])
    else:
        print("The model was not tried, since its weights do not fit.")
    if skipped := [name for name in params.masks if name not in params.built_masks]:
        print(f"No run uses {', '.join(skipped)}, so that is skipped. report.masks can ask for it.")
    count = len(params.models) + len(params.runs)
    print(f"No fault found: {len(questions)} questions to evaluate on {count} models.")


def _try_target(params: Params, source: "Source", sample: Encoded) -> None:
    from unspan.commands.trial import try_model
    from unspan.models.products import fast_products
    from unspan.models.sources import load_weights

    print("Loading the model, to try it on a few tokens.", flush=True)
    model = load_weights(source)
    with fast_products(), redirect_stderr(StringIO()):  # without progress bars
        print(try_model(model, params, sample))


def _print_needs(
    params: Params, source: "Source", forget: list[Encoded], retain: list[Encoded]
) -> bool:
    """Returns whether there is room for the weights."""
    from unspan.commands.estimates import Machine, estimate
    from unspan.models.devices import device, memory_budget
    from unspan.models.sources import load_config

    on, team = device(), count_setting("UNSPAN_PROCESSES", 1)
    machine = Machine(on, memory_budget(on, team), team)
    converted = bool(source.adapter or source.pickled)
    needs = estimate(params, load_config(source), forget, retain, machine, converted)
    disk = shutil.disk_usage(Path()).free
    peaks = ", ".join(f"{stage} {peak / 1e9:.1f}" for stage, peak in needs.memory.items())
    each = f" for each of {team} processes" if team > 1 else ""
    print(f"The longest text has {max(len(text.ids) for text in forget + retain)} tokens.")
    print(f"Memory in GB, of {machine.memory / 1e9:.1f} to plan with on {on}{each}: about {peaks}.")
    if on.type == "cuda":
        print(
            f"The host's memory in GB, of {usable_memory() / 1e9:.1f} free: about "
            f"{needs.host / 1e9:.1f}, of which {needs.offloaded / 1e9:.1f} for offloading."
        )
    print(f"Disk in GB, of {disk / 1e9:.1f} free: about {needs.disk / 1e9:.1f} for a first run.")
    if short := [stage for stage, peak in needs.memory.items() if peak > machine.memory]:
        print(f"Warning: {', '.join(short)} may not fit in memory. {MEMORY_REMEDY}")
    if needs.disk > disk:
        print("Warning: the disk may fill up. Free some, or move the project.")
    return needs.resting < machine.memory and needs.resting < disk
