"""One influence scorer's direction, v = H⁻¹(ḡ_f − ḡ_r), from the gradients and the factors."""

from functools import partial

from unspan.core.files import hash_files, write_fields
from unspan.core.tensors import write_tensors
from unspan.masks.influence.files import read_difference, read_fits
from unspan.masks.influence.scorer import Influence
from unspan.masks.influence.scores import solve_direction
from unspan.models.checkpoints import load_model
from unspan.models.layers import find_layers, group_by_input
from unspan.project import paths
from unspan.project.params import Params


def main(params: Params, name: str) -> None:
    scorer, model = params.scorers[name], load_model(paths.TARGET)
    assert isinstance(scorer, Influence)
    groups = group_by_input(model, find_layers(model, params.influence.layers))
    fits, difference = read_fits(paths.FACTORS, groups), partial(read_difference, paths.GRADIENTS)
    write_tensors(paths.direction(name), solve_direction(fits, difference, scorer.damping))
    # `scores` depends on this record, which changes whenever the direction does.
    write_fields(
        paths.direction_record(name),
        sha256=hash_files([paths.direction(name)]),
        compute_dtype=params.influence.compute_dtype,
    )
