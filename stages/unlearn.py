"""One run's checkpoint."""

from unspan.models.checkpoints import load_encoder, load_model, save_checkpoint
from unspan.models.sources import Source
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_mask
from unspan.unlearning.run import unlearn


def main(params: Params, name: str) -> None:
    run = params.runs[name]
    encoder = load_encoder(paths.TARGET, params.prompt)
    mask = read_mask(paths.mask(run.selector), encoder.tokenization)
    forget = encoder.encode_all(read_examples(paths.FORGET))
    retain = encoder.encode_all(read_examples(paths.RETAIN))
    model = load_model(paths.TARGET)
    history = unlearn(model, forget, mask, retain, run, params.seed)
    origin = Source(paths.TARGET.as_posix())
    save_checkpoint(paths.RUNS / name, model, encoder.tokenizer, run.save_dtype, origin, history)


if __name__ == "__main__":
    run_stage(main)
