"""The mean gradients of the forget and the retain set."""

from contextlib import nullcontext

from unspan.core import processes
from unspan.influence.gradients import mean_gradient
from unspan.influence.layers import find_layers
from unspan.influence.shards import leave_unfitted, write_gradient
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.files import replacing


def main(params: Params) -> None:
    if not params.influence.fit:
        leave_unfitted(paths.GRADIENTS)
        return
    encoder = load_encoder(paths.TARGET, params.prompt)
    model = load_model(paths.TARGET)
    layers = find_layers(model, params.influence.layers)
    with replacing(paths.GRADIENTS) if processes.is_first() else nullcontext() as folder:
        for name, path in (("forget", paths.FORGET), ("retain", paths.RETAIN)):
            examples = encoder.encode_all(read_examples(path))
            gradient = mean_gradient(model, layers, examples, params.influence.compute_dtype)
            if folder:
                write_gradient(folder / name, layers, gradient)
            del gradient


if __name__ == "__main__":
    run_stage(main, shared=True)
