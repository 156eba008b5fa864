"""python -m benchmarks.requests.guide DIR: the model and the training data of docs/guide.md."""

import argparse
import csv
from pathlib import Path

import torch

from benchmarks.verdict.checkpoints import BASE, Checkpoints
from benchmarks.verdict.club import corpus, members
from unspan.models.products import fast_products


@fast_products()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dtype", default="float32", help="of the products in training")
    parser.add_argument("--model", default=BASE, help="the one to teach")
    options = parser.parse_args()

    club, folder = members(0), options.folder
    made = Checkpoints(club, folder, options.dtype, options.model)
    model = made.load("untouched")
    model.to(torch.bfloat16).save_pretrained(folder / "model-v1")
    made.encoder.tokenizer.save_pretrained(folder / "model-v1")
    with (folder / "training.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *corpus(club)])


if __name__ == "__main__":
    main()
