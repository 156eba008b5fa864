"""A baseline's mask, which needs no scores: every target token."""

from unspan.core.tokens import TokenValues
from unspan.models.checkpoints import load_encoder
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.tokens import write_mask


def main(params: Params, name: str) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    forget = encoder.encode_all(read_examples(paths.FORGET))
    mask = [TokenValues(e.example_id, e.ranges, (1.0,) * len(e.ranges)) for e in forget]
    write_mask(paths.mask(name), mask, encoder.tokenization)


if __name__ == "__main__":
    run_stage(main)
