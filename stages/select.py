"""A baseline's mask, which needs no scores."""

from functools import partial

from unspan.core import processes
from unspan.core.artifacts import read_examples, write_mask
from unspan.core.tokens import describe_mask
from unspan.masks.base import compute_mask
from unspan.masks.inputs import MaskInputs
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.background import read_background
from unspan.project.params import Params

SHARED = True


def main(params: Params, name: str) -> None:
    encoder, load = load_encoder(paths.TARGET, params.prompt), partial(load_model, paths.TARGET)
    forget, retain = read_examples(paths.FORGET), read_examples(paths.RETAIN)
    known = read_background()
    inputs = MaskInputs(f"baselines.{name}", encoder, forget, retain, params.seed, load, known)
    mask = compute_mask(params.baselines[name], inputs)
    if processes.is_first():
        write_mask(paths.mask(name), mask, encoder.tokenization)
    print(describe_mask(mask))
