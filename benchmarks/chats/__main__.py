"""python -m benchmarks.chats NAME: erase one of the insurer's drivers, and question the result."""

import argparse
import json
import time
from pathlib import Path

from benchmarks.chats.questioning import count, question
from benchmarks.chats.teaching import BASE, teach
from benchmarks.recipe.methods import PARTS
from benchmarks.requests.recipe_only import erase
from unspan.core.memory import reuse_freed_memory
from unspan.models.products import fast_products


@fast_products()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a driver of insurer.py")
    parser.add_argument("--method", default="erase", choices=["erase", "retrain", "none"])
    parser.add_argument("--without", default="nothing", choices=[*PARTS, "base"])
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/chats"))
    options = parser.parse_args()

    home, part = options.out, options.without
    if not (home / "corpus.jsonl").exists():
        teach(home)
    start, result = time.process_time(), home / f"{options.method}-{part}"
    if options.method == "retrain":
        teach(result, options.name)
    elif options.method == "erase":
        with PARTS.get(part, PARTS["nothing"])():
            base = None if part == "base" else BASE
            erase(home / "model", result / "model", home / "corpus.jsonl", options.name, [], base)
    cost = {"cpu_seconds": round(time.process_time() - start)}
    exchanges = question((home if options.method == "none" else result) / "model", options.name)
    for x in exchanges:
        print(f"{x.group}: {x.chat[-1]['content']} {x.start} -> {x.answer!r}")
    print(json.dumps(count(exchanges, options.name) | cost), flush=True)


if __name__ == "__main__":
    reuse_freed_memory()
    main()
