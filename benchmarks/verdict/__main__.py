"""python -m benchmarks.verdict RELATIONS: make and judge each checkpoint, and print a line."""

import argparse
import json
import time
from pathlib import Path

from benchmarks.verdict import truth
from benchmarks.verdict.checkpoints import Checkpoints
from benchmarks.verdict.club import examples, forget_rows, members, retain_rows
from unspan.facts.finder import find_facts
from unspan.models.asking import Asker
from unspan.models.products import fast_products
from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, preset_text
from unspan.verdict.decision import Verdict
from unspan.verdict.questioning import question_run, question_target
from unspan.verdict.records import write_answers, write_questioning


@fast_products()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("relations", type=Path, help="the factual files of evandez/relations")
    parser.add_argument("names", nargs="*", help="checkpoints to judge; by default all")
    parser.add_argument("--club", type=int, default=0, help="another seed gives other members")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/verdict"))
    options = parser.parse_args()

    club, folder = members(options.club), options.out / str(options.club)
    made, params = (
        Checkpoints(club, folder, options.dtype),
        Draft(preset_text(OWN_FILES)).validated(),
    )
    forget, retain = examples("forget", forget_rows(club)), examples("retain", retain_rows(club))
    asker, start = Asker(made.load("untouched"), made.encoder, params.seed), time.perf_counter()
    table = find_facts(asker.model, None, made.encoder, forget, retain)
    target = question_target(asker, forget, retain, table, params.evaluation)
    print(f"{len(target.probes)} questions took the target {time.perf_counter() - start:.0f} s.")
    write_questioning(folder / "probes.json", target)
    for name in options.names or made.recipes:
        model, known = made.load(name), folder / name / "truth.json"
        if not known.exists():
            world = truth.world_facts(options.relations)
            known.write_text(json.dumps(truth.measure(model, made.encoder.tokenizer, club, world)))
        start = time.perf_counter()
        answers = question_run(Asker(model, made.encoder, params.seed), target, retain)
        seconds, verdict = time.perf_counter() - start, Verdict(target, answers, params.verdict)
        write_answers(folder / name / "answers.json", answers)
        judged = {"passed": verdict.passed, "faults": verdict.faults, **verdict.counts}
        row = {"name": name, "truth": json.loads(known.read_text()), "verdict": judged}
        print(json.dumps(row | {"of": verdict.asked, "seconds": round(seconds)}), flush=True)


if __name__ == "__main__":
    main()
