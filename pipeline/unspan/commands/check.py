"""`unspan check`.

DVC opens a stage's inputs, and removes its old outputs, before the stage can object to anything.
This finds the same mistakes first, and touches nothing.
"""

from unspan.data.benchmarks import load_benchmark
from unspan.project import paths
from unspan.project.folders import check_folder
from unspan.project.params import load_params


def check_project() -> None:
    params = load_params(paths.PARAMS)
    check_folder("data", params.data)
    for name, model in params.models.items():
        check_folder(f"models.{name}", model)
    benchmark = load_benchmark(params.data)

    # These take seconds to import, which a mistake above need not wait for.
    from unspan.evaluation.tofu import encode_pairs, first_rows
    from unspan.models.checkpoints import source_encoder
    from unspan.models.sources import pin

    questions = first_rows(benchmark.questions, params.evaluation)
    for name, model in params.models.items():
        encoder = source_encoder(pin(name, model), model, params.prompt)
        encoder.encode_all(benchmark.forget + benchmark.retain)
        encode_pairs(encoder, questions)
    print(
        f"No fault found: {len(benchmark.forget)} forget and {len(benchmark.retain)} retain "
        f"examples, {len(questions)} questions, {len(params.runs)} runs."
    )
