"""One run's checkpoint. Those of further seeds lie inside the first one's folder."""

from functools import partial

from unspan.benchmarks.tracking import Tracking, close_epochs
from unspan.core import processes
from unspan.core.artifacts import read_examples, read_mask
from unspan.core.files import gather_folders
from unspan.models.checkpoints import load_encoder, load_model, read_record, save_checkpoint
from unspan.models.encoding import Texts
from unspan.objectives.unlearn import unlearn
from unspan.project import paths
from unspan.project.background import read_background
from unspan.project.params import Params
from unspan.project.resume import resumable
from unspan.training.snapshots import Snapshots

SHARED = True


def main(params: Params, name: str) -> None:
    run = params.runs[name]
    encoder = load_encoder(paths.TARGET, params.prompt)
    mask = read_mask(paths.mask(run.selector), encoder.tokenization)
    forget = Texts(encoder, read_examples(paths.FORGET))
    retain = Texts(encoder, read_examples(paths.RETAIN))
    counts = {"forget": len(mask), "retain": len({item.example_id for item in retain})}
    inputs = [paths.TARGET, paths.FORGET, paths.RETAIN, paths.mask(run.selector)]
    inputs += [paths.FACTS, paths.plan("unlearn", name)]  # which has the run's settings
    seeds, tracking = run.seeds or [params.seed], Tracking.read(paths.TRACKING)
    inputs.append(paths.TRACKING)
    with resumable(f"unlearn@{name}", inputs, params.seed, params.prompt) as scratch:
        epochs = scratch.beside("epochs")
        finished = [scratch.beside(f"seed-{seed}") for seed in seeds]
        for seed, folder in zip(seeds, finished, strict=True):
            if processes.from_first(folder.exists()):
                continue
            model, snapshot = load_model(paths.TARGET), folder.with_suffix(".safetensors")
            stored = Snapshots(snapshot), read_background()
            evaluate = None
            if tracking and seed == seeds[0]:
                evaluate = partial(tracking.evaluate, model, encoder, epochs)
            history = unlearn(model, forget, mask, retain, run, seed, *stored, evaluate)
            record = read_record(paths.TARGET) | {
                "unlearned": run.as_block() | {"seed": seed, "examples": counts}
            }
            if processes.is_first():
                save_checkpoint(folder, model, encoder.tokenizer, run.save_dtype, record, history)
                snapshot.unlink(missing_ok=True)
            del model, evaluate
        if processes.is_first():
            close_epochs(epochs)
            gather_folders(finished, paths.by_seed(paths.RUNS / name, seeds))
            gather_folders([epochs], [paths.epochs(name)])
