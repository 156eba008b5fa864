"""The record of a release, for an auditor.

It is built from numbers, dates, unspan's own words and the hashes of weights. Nothing that a user
wrote, and no hash of it, may enter: not a path, a run's name or the text of a refusal.
"""

import hashlib
import json
import platform
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from unspan.benchmarks.earlier import Earlier
from unspan.core.files import FORMAT, write_text
from unspan.objectives.run import Run
from unspan.report.page import render_template
from unspan.report.verdict import CANNOT_PROVE
from unspan.verdict.decision import Verdict

RECORD, PAGE = "erasure.json", "erasure.html"
NOT_COVERED = (
    "The record is about the released file. It does not cover the source model, the training "
    "data, or copies of either."
)
STAND_INS = "Asked for an erased fact, the model may state an invented one as if it were true."


def file_hashes(files: Iterable[Path]) -> dict[str, str]:
    """As `sha256sum` gives them."""
    found = {}
    for path in sorted(files):
        with path.open("rb") as file:
            found[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def versions(pipeline: str) -> dict[str, str]:
    """`pipeline` is the release of the project's own code. The others wrote and judged the file."""
    libraries = {name: version(name) for name in ("unspan", "torch", "transformers", "dvc")}
    return {"pipeline": pipeline, **libraries, "python": platform.python_version()}


def describe_method(run: Run, mask: str, seed: int) -> dict[str, Any]:
    numbers = {k: v for k, v in run.as_block().items() if isinstance(v, int | float)}
    answer = {"answer": run.as_block()["answer"]} if run.objective.name == "erase" else {}
    first_seed = {"seed": (run.seeds or [seed])[0]}
    return {
        "objective": run.objective.name,
        "mask": mask,
        "settings": numbers | answer | first_seed,
    }


def describe_verdict(verdict: Verdict) -> dict[str, Any]:
    ways = Counter(probe.way for probe in verdict.target.probes)
    return {
        "tried": {
            "facts": len(verdict.outcomes),
            "questions": dict(ways),
            "other_facts": verdict.asked["neighbour"] + verdict.asked["general"],
            "sound_answers": verdict.asked["fluent"],
        },
        "found": verdict.counts,
        "faults": verdict.faults,
        "limits": verdict.limits.model_dump(),
    }


def describe_chain(earlier: Earlier, verdict: Verdict) -> list[dict[str, Any]]:
    """The oldest first. What is None was not released, not purged, or not asked again."""
    chain = []
    for request, asked in zip(earlier.requests, verdict.rechecks, strict=False):
        record = request.record or {}
        chain.append(
            {
                "request": request.id,
                **{key: record.get(key) for key in ("released", "passed", "forced", "models")},
                "purged": request.purged,
                "asked_again": asked and vars(asked),
            }
        )
    return chain


def write_record(folder: Path, fields: Mapping[str, Any]) -> dict[str, Any]:
    invents = fields["method"]["settings"].get("answer") != "refusal"
    caveats = [CANNOT_PROVE, *[STAND_INS] * invents, NOT_COVERED]
    record = {"format": FORMAT, **fields, "caveats": caveats}
    write_text(folder / RECORD, json.dumps(record, indent=2) + "\n")
    write_text(folder / PAGE, render_template("record.html", record=record))
    return record
