"""One run's checkpoint. Those of further seeds lie inside the first one's folder."""

from unspan.core import processes
from unspan.models.checkpoints import load_encoder, load_model, read_record, save_checkpoint
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.resume import resumable
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.storage.files import gather_folders
from unspan.storage.snapshots import Snapshots
from unspan.storage.tokens import read_mask
from unspan.unlearning.run import unlearn


def main(params: Params, name: str) -> None:
    run = params.runs[name]
    encoder = load_encoder(paths.TARGET, params.prompt)
    mask = read_mask(paths.mask(run.selector), encoder.tokenization)
    forget = encoder.encode_all(read_examples(paths.FORGET))
    retain = encoder.encode_all(read_examples(paths.RETAIN))
    counts = {"forget": len(mask), "retain": len({item.example_id for item in retain})}
    inputs = [paths.TARGET, paths.FORGET, paths.RETAIN, paths.mask(run.selector)]
    seeds = run.seeds or [params.seed]
    with resumable(f"unlearn@{name}", inputs, params.seed, params.prompt, run) as scratch:
        finished = [scratch.beside(f"seed-{seed}") for seed in seeds]
        for seed, folder in zip(seeds, finished, strict=True):
            if processes.agree(folder.exists()):
                continue
            model, snapshot = load_model(paths.TARGET), folder.with_suffix(".safetensors")
            history = unlearn(model, forget, mask, retain, run, seed, Snapshots(snapshot))
            record = read_record(paths.TARGET) | {
                "unlearned": run.model_dump() | {"seed": seed, "examples": counts}
            }
            if processes.is_first():
                save_checkpoint(folder, model, encoder.tokenizer, run.save_dtype, record, history)
                snapshot.unlink(missing_ok=True)
            del model
        if processes.is_first():
            gather_folders(finished, paths.by_seed(paths.RUNS / name, seeds))


if __name__ == "__main__":
    run_stage(main, shared=True)
