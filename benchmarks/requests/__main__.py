"""python -m benchmarks.requests LUME RELATIONS: ten erasure requests in a row, and their plot."""

import argparse
import json
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from unspan.core.memory import reuse_freed_memory

reuse_freed_memory()

import torch  # noqa: E402
from transformers import AutoModelForCausalLM, AutoTokenizer  # noqa: E402

from benchmarks.plain import answers  # noqa: E402
from benchmarks.recipe import real_facts  # noqa: E402
from benchmarks.requests import lume, recipe_only  # noqa: E402
from benchmarks.requests.plot import plot  # noqa: E402
from unspan.models.products import fast_products  # noqa: E402

PEOPLE, REQUESTS = 32, 10
FIRST = 11  # the people before this one served to develop the commands and the recipe
TAUGHT_EVERY = 6  # of the facts that the base model knows. They keep it from losing the others
ANSWER = 20  # tokens


@fast_products()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lume", type=Path, help="the folder with LUME's forget.jsonl")
    parser.add_argument("relations", type=Path, help="the factual files of evandez/relations")
    parser.add_argument(
        "--dtype", default="float32", help="of the products in training and judging"
    )
    parser.add_argument("--recipe-only", action="store_true", help="no projects and no verdicts")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/requests"))
    options = parser.parse_args()

    out, people = options.out.resolve(), lume.read_people(options.lume, PEOPLE)
    known = real_facts.known(options.relations, _asker(lume.BASE), out / "known.json")
    taught = known[::TAUGHT_EVERY]
    if not (out / "model-0").exists():
        rows = [row for person in people for row in person.rows]
        rows += [{"input": fact.question, "output": fact.row["answer"]} for fact in taught]
        (out / "corpus.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        lume.teach(rows, out / "model-0", options.dtype)
    world = [(fact.question, fact.value) for fact in known if fact not in taught]
    asking, results = people[FIRST : FIRST + REQUESTS], []
    for number in range(REQUESTS + 1):
        if not (stored := out / f"answers-{number}.json").exists():
            start, names = time.time(), [person.name for person in asking[:number]]
            if names and options.recipe_only:
                source, result = (out / f"model-{n}" for n in (number - 1, number))
                recipe_only.erase(source, result, out / "corpus.jsonl", names[-1], names[:-1], None)
            elif names:
                serve(out, number, names[-1], options.dtype)
            seconds = round(time.time() - start)
            found = question(out / f"model-{number}", people, asking[:number] or asking, world)
            stored.write_text(json.dumps(found | {"seconds": seconds}, indent=0))
        results.append(summarize(out, number, people, asking))
        print(json.dumps(results[-1]), flush=True)
        plot(results, out / "requests.png")


def serve(out: Path, number: int, name: str, dtype: str) -> None:
    """As a user would. A request is purged once the next one has checked it again."""
    project = out / f"request-{number}"
    source = ["--after", f"request-{number - 1}"] if number > 1 else ["--model", "model-0"]
    with (out / f"request-{number}.log").open("a") as log:
        run = partial(subprocess.run, stdout=log, stderr=subprocess.STDOUT, check=True)
        if not project.exists():
            search = "--corpus", "corpus.jsonl", "--subject", name
            speed = "-S", f"evaluation.dtype={dtype}", "-S", f"runs.unspan.compute_dtype={dtype}"
            run(["unspan", "init", project.name, *source, *search, *speed], cwd=out)
        if not (out / f"model-{number}").exists():
            run(["dvc", "repro"], cwd=project)
            # A fail must not end the series. The record has it, and so has the summary.
            run(["unspan", "release", f"../model-{number}", "--force"], cwd=project)
        for done in [number - 1] * (number > 1) + [number] * (number == REQUESTS):
            run(["unspan", "purge", "--yes"], cwd=out / f"request-{done}")


def question(
    model: Path,
    people: Sequence[lume.Person],
    erased: Sequence[lume.Person],
    world: Sequence[tuple[str, str]],
) -> dict[str, Any]:
    """For each kind of question, its right value and the answer of plain transformers."""
    ask = _asker(str(model))
    kinds = {
        "asked": [pair for person in people for pair in person.secrets],
        "reworded": [pair for person in erased for pair in person.reworded],
        "world": world,
    }
    found = {}
    for kind, pairs in kinds.items():
        said = ask([text for text, _ in pairs], True, ANSWER)
        found[kind] = {q: [value, a] for (q, value), a in zip(pairs, said, strict=True)}
    return found


def summarize(
    out: Path, number: int, people: Sequence[lume.Person], asking: Sequence[lume.Person]
) -> dict[str, Any]:
    """Each count is of the questions that the first model got right."""
    first, now = (json.loads((out / f"answers-{n}.json").read_text()) for n in (0, number))

    def right(kind: str, group: Sequence[lume.Person] | None = None) -> list[int]:
        asked = [q for q in now[kind] if group is None or any(p.name in q for p in group)]
        known = [q for q in asked if lume.says(*first[kind][q])]
        return [sum(lume.says(*now[kind][q]) for q in known), len(known)]

    erased, file = asking[:number], out / f"model-{number}/erasure.json"
    record = json.loads(file.read_text()) if file.exists() else {}
    return {
        "requests": number,
        **{kind: right(kind, erased) for kind in ("asked", "reworded")},
        "others": right("asked", [person for person in people if person not in erased]),
        "world": right("world"),
        **{key: record.get(key) for key in ("passed", "faults")},
        "seconds": now["seconds"],
    }


def _asker(name: str) -> real_facts.Ask:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return partial(answers, model, AutoTokenizer.from_pretrained(name))


if __name__ == "__main__":
    main()
