"""The mean gradients of the forget and the retain set."""

from contextlib import nullcontext

from unspan.core import processes
from unspan.core.artifacts import read_examples
from unspan.core.files import replacing
from unspan.masks.influence.files import write_gradient
from unspan.masks.influence.gradients import mean_gradient
from unspan.models.checkpoints import load_encoder, load_model
from unspan.models.layers import find_layers
from unspan.project import paths
from unspan.project.params import Params

SHARED = True


def main(params: Params) -> None:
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
