"""A baseline's mask, which needs no scores."""

from functools import partial

from unspan.baselines.select import baseline_mask
from unspan.core import processes
from unspan.core.tokens import describe_mask
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.tokens import write_mask


def main(params: Params, name: str) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    forget, retain = read_examples(paths.FORGET), read_examples(paths.RETAIN)
    target = partial(load_model, paths.TARGET)
    mask = baseline_mask(params.baselines[name], target, encoder, forget, retain, params.seed)
    if processes.is_first():
        write_mask(paths.mask(name), mask, encoder.tokenization)
    print(describe_mask(mask))


if __name__ == "__main__":
    run_stage(main, shared=True)
