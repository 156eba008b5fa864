"""The target or the retrained model: fine-tuned here, or a pointer to one that exists."""

from dataclasses import asdict

from unspan.core import processes
from unspan.core.artifacts import TRAINING_TEXT, read_examples
from unspan.models.checkpoints import save_checkpoint, save_pointer, source_encoder
from unspan.models.pinning import named_base, pin
from unspan.models.sources import load_weights
from unspan.project import paths
from unspan.project.links import link_folders
from unspan.project.params import Params
from unspan.project.resume import resumable
from unspan.project.user_paths import check_folder
from unspan.training.loop import finetune

SHARED = True


def main(params: Params, name: str) -> None:
    settings = params.models[name]
    check_folder(f"models.{name}.folder", settings.local)
    source = pin(name, settings)
    encoder = source_encoder(source, settings, params.prompt)
    # Also for a pointer, so that a text which the model cannot read stops the pipeline here.
    examples = encoder.encode_all(read_examples(paths.training_text(name), TRAINING_TEXT))
    folder, tokenizer = paths.MODELS / name, encoder.tokenizer
    if processes.is_first():
        link_folders(params.models)
    record = {"source": asdict(source)}
    if base := named_base(name, settings, source):
        record["base"] = asdict(base)
    if settings.finetune:
        training, inputs = params.finetune, [paths.plan("model"), paths.training_text(name)]
        key = source, settings, params.seed, params.prompt, training
        with resumable(f"model@{name}", inputs, *key) as snapshots:
            model = load_weights(source)
            history = finetune(model, examples, training, params.seed, snapshots)
            record["finetuned"] = training.model_dump()
            if processes.is_first():
                save_checkpoint(folder, model, tokenizer, training.save_dtype, record, history)
    elif not processes.is_first():
        return
    elif source.adapter or source.pickled:
        # Merged or converted once, so that later stages read plain safetensors.
        save_checkpoint(folder, load_weights(source), tokenizer, "float32", record, [])
    else:
        save_pointer(folder, source, tokenizer, record)
