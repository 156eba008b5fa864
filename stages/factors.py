"""EK-FAC factors, fitted on the retain set."""

from unspan.core import processes
from unspan.core.artifacts import read_examples
from unspan.masks.influence.files import move_fits, unfitted, write_fit
from unspan.masks.influence.fitting import fit_factors
from unspan.models.checkpoints import load_encoder, load_model
from unspan.models.layers import find_layers, group_by_input
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.resume import resumable

SHARED = True


def main(params: Params) -> None:
    retain = load_encoder(paths.TARGET, params.prompt).encode_all(read_examples(paths.RETAIN))
    model = load_model(paths.TARGET)
    groups = group_by_input(model, find_layers(model, params.influence.layers))
    settings = params.seed, params.prompt, params.influence
    inputs = [paths.plan("factors"), paths.TARGET, paths.RETAIN]
    with resumable("factors", inputs, *settings) as snapshots:
        folder, dtype = snapshots.beside("factors"), params.influence.compute_dtype
        left = unfitted(folder, groups)
        for group, fit in fit_factors(model, left, retain, params.seed, dtype, snapshots):
            if processes.is_first():
                write_fit(folder, group, fit)
        if processes.is_first():
            move_fits(folder, paths.FACTORS, groups)
