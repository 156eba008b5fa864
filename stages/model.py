"""The target or the retrained model: fine-tuned here, or a pointer to one that exists."""

from unspan.models.checkpoints import save_checkpoint, save_pointer, source_encoder
from unspan.models.sources import load_weights, pin
from unspan.project import paths
from unspan.project.folders import check_folder
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_examples
from unspan.training.finetune import finetune


def main(params: Params, name: str) -> None:
    settings = params.models[name]
    check_folder(f"models.{name}.folder", settings.local)
    source = pin(name, settings)
    encoder = source_encoder(source, settings, params.prompt)
    # Also for a pointer, so that a text which the model cannot read stops the pipeline here.
    examples = encoder.encode_all(read_examples(paths.training_text(name)))
    if not settings.finetune:
        save_pointer(paths.MODELS / name, source, encoder.tokenizer)
        return
    model = load_weights(source)
    history = finetune(model, examples, params.finetune, params.seed)
    dtype = params.finetune.save_dtype
    save_checkpoint(paths.MODELS / name, model, encoder.tokenizer, dtype, source, history)


if __name__ == "__main__":
    run_stage(main)
