"""The mask of the tokens that overlap the spans in a user's file."""

from functools import partial
from pathlib import Path

from unspan.core.artifacts import read_examples, write_labels, write_mask
from unspan.core.tokens import describe_mask
from unspan.masks.base import compute_mask
from unspan.masks.inputs import MaskInputs
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.user_paths import check_file


def main(params: Params, name: str) -> None:
    check_file(f"span_files.{name}.file", Path(params.span_files[name].file))
    encoder, load = load_encoder(paths.TARGET, params.prompt), partial(load_model, paths.TARGET)
    # It reads no retain text and draws nothing.
    inputs = MaskInputs(f"span_files.{name}", encoder, read_examples(paths.FORGET), [], 0, load)
    mask = compute_mask(params.span_files[name], inputs)
    write_mask(paths.mask(name), mask, encoder.tokenization)
    spans = params.span_files[name].spans(inputs)
    write_labels(paths.reviewed(name), spans)  # which tell the verdict what the facts are
    print(describe_mask(mask))
