"""python -m benchmarks.recipe RELATIONS: unlearn ten real facts, and question the result."""

import argparse
import json
import resource
import time
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.plain import answers
from benchmarks.recipe import real_facts
from benchmarks.recipe.methods import METHODS, PARTS, apply
from unspan.models.products import fast_products


@fast_products()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("relations", type=Path, help="the factual files of evandez/relations")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--method", default="erase", choices=METHODS)
    parser.add_argument("--without", default="nothing", choices=PARTS, help="a part of the recipe")
    parser.add_argument("--request", type=int, default=2, help="0 and 1 served to develop it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", type=json.loads, default={}, help="the run's settings, as JSON")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/recipe"))
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    ask = partial(answers, model, tokenizer)
    stored = options.out / f"{Path(options.model).name}.json"
    request = real_facts.request(real_facts.known(options.relations, ask, stored), options.request)
    forget, retain = ([fact.row for fact in facts] for facts in (request.forget, request.retain))
    start = time.process_time()
    with PARTS[options.without]():
        apply(options.method, (model, tokenizer, forget, retain), seed=options.seed, **options.set)
    cost = {
        "cpu_seconds": round(time.process_time() - start),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1),
    }
    print(json.dumps(real_facts.measure(request, ask) | cost), flush=True)


if __name__ == "__main__":
    main()
