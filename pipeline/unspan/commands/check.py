"""`unspan check`.

DVC opens a stage's inputs, and removes its old outputs, before the stage can object to anything.
This finds the same mistakes first, and touches nothing.
"""

from pathlib import Path

from unspan.data.benchmarks import load_benchmark
from unspan.data.span_file import read_span_file
from unspan.metrics.logs import read_reference
from unspan.metrics.summary import rows_of
from unspan.project import paths
from unspan.project.folders import check_file, check_folder
from unspan.project.params import load_params


def check_project() -> None:
    params = load_params(paths.PARAMS)
    check_folder("data.folder", params.data.local)
    check_folder("general.folder", params.general.local)
    check_file("report.reference_log", params.report.reference)
    for name, model in params.models.items():
        check_folder(f"models.{name}.folder", model.local)
    benchmark = load_benchmark(params.data)
    for name, spans in params.span_files.items():
        check_file(f"span_files.{name}.file", Path(spans.file))
        read_span_file(Path(spans.file), benchmark.forget)
    if params.report.reference:
        read_reference(params.report.reference, rows_of(benchmark.questions))

    # These take seconds to import, which a mistake above need not wait for.
    from unspan.baselines.su import open_assistant
    from unspan.evaluation.benchmarks import check_questions, first_rows
    from unspan.general.harness import load_tasks
    from unspan.models.checkpoints import source_encoder
    from unspan.models.sources import pin

    for name, model in params.models.items():
        encoder = source_encoder(pin(name, model), model, params.prompt)
        encoder.encode_all(benchmark.forget + benchmark.retain)
        check_questions(encoder, benchmark.questions, params.evaluation)
    for baseline in params.baselines.values():
        if baseline.method == "su_lm":
            _, encoder = open_assistant(baseline, params.prompt.window)
            encoder.encode_all(benchmark.forget + benchmark.retain)
    if params.general.names:
        load_tasks(params.general)
    questions = first_rows(benchmark.questions, params.evaluation)
    print(
        f"No fault found: {len(benchmark.forget)} forget and {len(benchmark.retain)} retain "
        f"examples, {len(questions)} questions, {len(params.runs)} runs."
    )
