"""One scorer's score for every forget token, and for `influence` its direction."""

from torch import Tensor

from unspan.core import processes
from unspan.core.tokens import join_windows, split_windows
from unspan.fragility.noise import fragilities
from unspan.fragility.scores import fact_scores
from unspan.influence.layers import Layer, find_layers, group_by_input
from unspan.influence.scores import solve_direction, token_scores
from unspan.influence.shards import read_fits, read_gradient
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.files import write_bytes
from unspan.storage.tensors import write_tensors
from unspan.storage.tokens import write_scores


def main(params: Params, name: str) -> None:
    scorer, encoder = params.scorers[name], load_encoder(paths.TARGET, params.prompt)
    examples = read_examples(paths.FORGET)
    forget = encoder.encode_all(examples)
    model = load_model(paths.TARGET, eager=scorer.method == "influence")
    direction: dict[str, Tensor] = {}
    if scorer.method == "influence":
        groups = group_by_input(model, find_layers(model, params.influence.layers))
        fits = read_fits(paths.FACTORS, groups)
        direction = solve_direction(fits, gradient_difference, scorer.damping)
        scores = token_scores(model, direction, forget, params.influence.compute_dtype)
    else:
        rows = join_windows(forget, fragilities(model, forget, scorer, params.seed))
        rows = fact_scores(examples, rows, read_examples(paths.RETAIN), scorer.novelty)
        scores = split_windows(forget, rows)
    if processes.is_first():
        write_tensors(paths.direction(name), direction)
        write_scores(paths.scores(name), forget, scores, encoder.tokenization)
        write_bytes(paths.reported_scores(name), paths.scores(name).read_bytes())


def gradient_difference(layer: Layer) -> Tensor:
    forget, retain = (read_gradient(paths.GRADIENTS / name, layer) for name in ("forget", "retain"))
    return forget - retain


if __name__ == "__main__":
    run_stage(main, shared=True)
