"""One scorer's score for every forget token."""

from functools import partial

from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.artifacts import read_examples, write_scores
from unspan.core.files import read_fields, write_bytes
from unspan.core.tensors import read_tensors
from unspan.core.tokens import split_windows
from unspan.masks.base import compute_scores
from unspan.masks.inputs import Direction, MaskInputs
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.background import read_background
from unspan.project.params import Params

SHARED = True


def main(params: Params, name: str) -> None:
    scorer, encoder = params.scorers[name], load_encoder(paths.TARGET, params.prompt)
    inputs = MaskInputs(
        f"scorers.{name}",
        encoder,
        read_examples(paths.FORGET),
        read_examples(paths.RETAIN),
        params.seed,
        partial(load_model, paths.TARGET),
        read_background(),
        partial(read_direction, name) if scorer.name == "influence" else None,
    )
    scores = split_windows(inputs.forget, compute_scores(scorer, inputs))
    if processes.is_first():
        write_scores(paths.scores(name), inputs.forget, scores, encoder.tokenization)
        write_bytes(paths.reported_scores(name), paths.scores(name).read_bytes())


def read_direction(name: str, model: PreTrainedModel) -> Direction:
    dtype = read_fields(paths.direction_record(name))["compute_dtype"]
    return read_tensors(paths.direction(name), str(model.device)), dtype
