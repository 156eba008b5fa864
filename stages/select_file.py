"""The mask of the tokens that overlap the spans in a user's file."""

from pathlib import Path

from unspan.core.tokens import describe_mask, span_mask
from unspan.data.span_file import read_span_file
from unspan.models.checkpoints import load_encoder
from unspan.project import paths
from unspan.project.folders import check_file
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.tokens import write_mask


def main(params: Params, name: str) -> None:
    file = Path(params.span_files[name].file)
    check_file(f"span_files.{name}.file", file)
    forget = read_examples(paths.FORGET)
    spans = read_span_file(file, forget, params.span_files[name].encoding, f"span_files.{name}.")
    encoder = load_encoder(paths.TARGET, params.prompt)
    mask = span_mask(encoder.encode_all(forget), spans)
    write_mask(paths.mask(name), mask, encoder.tokenization)
    print(describe_mask(mask))


if __name__ == "__main__":
    run_stage(main)
