"""One run's checkpoint."""

from unspan.core import processes
from unspan.models.checkpoints import load_encoder, load_model, read_record, save_checkpoint
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.resume import resumable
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
    inputs = [paths.TARGET, paths.FORGET, paths.RETAIN, paths.mask(run.selector)]
    with resumable(f"unlearn@{name}", inputs, params.seed, params.prompt, run) as snapshots:
        model = load_model(paths.TARGET)
        history = unlearn(model, forget, mask, retain, run, params.seed, snapshots)
        counts = {"forget": len(mask), "retain": len({item.example_id for item in retain})}
        record = read_record(paths.TARGET) | {
            "unlearned": run.model_dump() | {"seed": params.seed, "examples": counts}
        }
        if processes.is_first():
            folder = paths.RUNS / name
            save_checkpoint(folder, model, encoder.tokenizer, run.save_dtype, record, history)


if __name__ == "__main__":
    run_stage(main, shared=True)
