"""EK-FAC factors, fitted on the retain set."""

from unspan.core import processes
from unspan.influence.fitting import fit_factors
from unspan.influence.layers import find_layers, group_by_input
from unspan.influence.shards import leave_unfitted, move_fits, unfitted, write_fit
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.resume import resumable
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples


def main(params: Params) -> None:
    if not params.influence.fit:
        leave_unfitted(paths.FACTORS)
        return
    retain = load_encoder(paths.TARGET, params.prompt).encode_all(read_examples(paths.RETAIN))
    model = load_model(paths.TARGET)
    groups = group_by_input(model, find_layers(model, params.influence.layers))
    settings = params.seed, params.prompt, params.influence
    with resumable("factors", [paths.TARGET, paths.RETAIN], *settings) as snapshots:
        folder, dtype = snapshots.beside("factors"), params.influence.compute_dtype
        left = unfitted(folder, groups)
        for group, fit in fit_factors(model, left, retain, params.seed, dtype, snapshots):
            if processes.is_first():
                write_fit(folder, group, fit)
        if processes.is_first():
            move_fits(folder, paths.FACTORS, groups)


if __name__ == "__main__":
    run_stage(main, shared=True)
