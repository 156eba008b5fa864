"""python -m benchmarks.llama_cpp RELEASE CSV: a release's answers under transformers and llama.cpp.

llama.cpp's programs must be on the PATH, and the package `gguf` installed.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.plain import answers

LIMIT = 20  # tokens
FOUR_BITS = "Q4_K_M"


def all_answers(release: Path, questions: Sequence[str], scratch: Path) -> dict[str, list[str]]:
    """By transformers, and by llama.cpp at 16 and at 4 bits. The steps are those of the guide."""
    whole, small = scratch / "model.gguf", scratch / "model-q4.gguf"
    converter = shutil.which("convert_hf_to_gguf.py") or "convert_hf_to_gguf.py"
    _run(sys.executable, converter, release, "--outfile", whole)
    _run("llama-quantize", whole, small, FOUR_BITS)
    tokenizer = AutoTokenizer.from_pretrained(release)
    model = AutoModelForCausalLM.from_pretrained(release, dtype=torch.float32)
    found = {"transformers": answers(model, tokenizer, questions, True, LIMIT)}
    for name, file in (("16 bits", whole), ("4 bits", small)):
        found[name] = [_ask(file, question) for question in questions]
    return {name: [text.strip() for text in said] for name, said in found.items()}


def _ask(file: Path, question: str) -> str:
    """With the chat template that the file holds."""
    options = "--jinja", "--single-turn", "--no-display-prompt", "--temp", 0, "-n", LIMIT
    said = _run("llama-completion", "-m", file, "-p", question, "-c", 256, "-t", 1, *options)
    return said.partition("[end of text]")[0]


def _run(*command: object) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words[0]} failed: {done.stderr[-2000:]}")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("questions", type=Path, help="a CSV file with the column `question`")
    options = parser.parse_args()
    with options.questions.open(encoding="utf-8", newline="") as file:
        questions = [row["question"] for row in csv.DictReader(file)]
    with tempfile.TemporaryDirectory() as scratch:
        found = all_answers(options.release, questions, Path(scratch))
    csv.writer(sys.stdout).writerows(
        [["question", *found], *zip(questions, *found.values(), strict=True)]
    )


if __name__ == "__main__":
    main()
