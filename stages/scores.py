"""One scorer's direction, and its score for every forget token."""

from torch import Tensor

from unspan.core import processes
from unspan.influence.layers import Layer, find_layers, group_by_input
from unspan.influence.scores import solve_direction, token_scores
from unspan.influence.shards import read_fits, read_gradient
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.tensors import write_tensors
from unspan.storage.tokens import write_scores


def main(params: Params, scorer: str) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    forget = encoder.encode_all(read_examples(paths.FORGET))
    model = load_model(paths.TARGET, eager=True)
    groups = group_by_input(model, find_layers(model, params.influence.layers))
    fits = read_fits(paths.FACTORS, groups)
    direction = solve_direction(fits, gradient_difference, params.scorers[scorer].damping)
    scores = token_scores(model, direction, forget, params.influence.compute_dtype)
    if processes.is_first():
        write_tensors(paths.direction(scorer), direction)
        write_scores(paths.scores(scorer), forget, scores, encoder.tokenization)


def gradient_difference(layer: Layer) -> Tensor:
    forget, retain = (read_gradient(paths.GRADIENTS / name, layer) for name in ("forget", "retain"))
    return forget - retain


if __name__ == "__main__":
    run_stage(main, shared=True)
