"""The text that the target writes for the recipe to keep, and how the target reads it."""

from unspan.benchmarks.earlier import read_earlier
from unspan.core import processes
from unspan.core.artifacts import read_examples
from unspan.facts.asking import Asker
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.recipe.shield import build_shield, write_shield

SHARED = True


def main(params: Params, name: str) -> None:
    asker = Asker(load_model(paths.TARGET), load_encoder(paths.TARGET, params.prompt), params.seed)
    forget, retain = read_examples(paths.FORGET), read_examples(paths.RETAIN)
    shield = build_shield(asker, forget, retain, read_earlier(paths.RETAIN).erased)
    if processes.is_first():
        write_shield(paths.neighbours(name), shield)
        print(f"The target wrote {len(shield.neighbours)} texts to keep beside the retain rows.")
