"""General benchmarks of a run, the target or the retrained model."""

from unspan.benchmarks.general import load_tasks, run_tasks
from unspan.core.files import write_fields
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params


def main(params: Params, name: str) -> None:
    tasks = load_tasks(params.general)
    checkpoint = paths.checkpoint(name)
    encoder = load_encoder(checkpoint, params.prompt)
    model = load_model(checkpoint, params.general.dtype)
    write_fields(paths.general(name), metrics=run_tasks(model, encoder, tasks, params.general))
