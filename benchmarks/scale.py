"""How the stages grow: `python -m benchmarks.scale examples`, `tokens` or `budget`."""

import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unspan.benchmarks.records import write_records
from unspan.benchmarks.tofu import QUESTION_SETS, Tofu, TofuRecord
from unspan.commands.check_gpu import Usage, run, scratch_project
from unspan.commands.differences import difference
from unspan.commands.estimates import Machine, estimate
from unspan.core import artifacts as tables
from unspan.core.artifacts import write_mask, write_scores, write_spans
from unspan.core.examples import Example
from unspan.core.tokens import Encoded, Tokenization, uniform_mask
from unspan.models.checkpoints import load_encoder
from unspan.models.devices import device, memory_budget
from unspan.models.sources import Source, load_config
from unspan.project import paths
from unspan.project.params import load_params
from unspan.project.stages import Stage

ONE_RUN = {
    "scorers": {"influence": {"method": "influence"}},
    "selectors": {"span": {"scorer": "influence"}},
    "runs": {"span_npo": {"selector": "span", "objective": "token_npo"}},
}


def examples(home: Path) -> None:
    """`quick` for one epoch, on its rows and on ten times as many."""
    changes = ONE_RUN | {"finetune.epochs": 1, "unlearn.epochs": 1}
    used: list[dict[str, Usage]] = []
    for copies in (1, 10):
        root = home / str(copies)
        stages = _project(root, changes | {"evaluation.other_rows": None})
        _write_rows(root, copies)
        used.append(
            {
                str(s): run(
                    s,
                )
                for s in stages
                if s.script not in ("prepare", "report")
            }
        )
    predicted = _predicted(root)
    print("Stage, seconds, at 10×, ratio; GB, at 10×, ratio; GB predicted, ratio")
    for name, few, many in zip(used[0], *(found.values() for found in used), strict=True):
        if guess := predicted.get(name.partition("@")[0]):
            low, high = few.gpu or few.host, many.gpu or many.host
            print(
                f"{name}, {few.seconds:.0f}, {many.seconds:.0f}, {many.seconds / few.seconds:.1f}; "
                f"{low}, {high}, {high / low:.2f}; {guess / 1e9:.1f}, {guess / 1e9 / high:.2f}"
            )


def tokens(root: Path) -> None:
    """`vote` and `report` on 4,000 texts of 200 tokens, with invented scores and spans."""
    stages, rng = _project(root, ONE_RUN), np.random.default_rng(0)
    words = (" ".join(map(str, rng.integers(1000, 9999, 200))) + " " for _ in range(4000))
    forget = [Example(f"forget-{i}", "Which?", text) for i, text in enumerate(words)]
    ranges = tuple((5 * i, 5 * i + 5) for i in range(200))
    texts = [Encoded((0,) * 201, 1, row.example_id, ranges) for row in forget]
    made_by = Tokenization("tokenizer", "template")
    tables.write_examples(root / paths.FORGET, forget)
    scores = rng.normal(size=(len(texts), len(ranges))).tolist()
    write_scores(root / paths.scores("influence"), texts, scores, made_by)
    spans: dict[str, Any] = {
        row.example_id: {
            anchor: [(5 * anchor, 5 * (anchor + n)) for n in rng.integers(1, 4, 10).tolist()]
            for anchor in range(0, 180, 3)
        }
        for row in forget
    }
    write_spans(root / paths.spans("influence"), spans, made_by)
    write_mask(root / paths.mask("all"), uniform_mask(texts, 1), made_by)
    for name in ("target", "span_npo"):
        records = [
            TofuRecord(
                kind, row.example_id, 1.0, 1.0, [rng.random()], 0.5, row.prompt, row.text, row.text
            )
            for kind in QUESTION_SETS
            for row in forget[: None if kind == "forget" else 100]
        ]
        records = [replace(r, extraction=0.5, exact_memorization=0.5) for r in records]
        write_records(root / paths.EVAL / name, Tofu, records, [])
    for stage in (stage for stage in stages if stage.script in ("plan", "vote", "report")):
        print(
            stage,
            run(
                stage,
            ),
        )


def budget(root: Path) -> None:
    """SmolLM2-360M's scores, with all factors in memory and with a quarter of them."""
    model = {"hub": "HuggingFaceTB/SmolLM2-360M-Instruct", "folder": "stages/no-folder"}
    changes = ONE_RUN | {"models.target": model | {"finetune": False}, "data.retain_authors": 2}
    stages = {stage.script: stage for stage in _project(root, changes)}
    for name in ("plan", "prepare", "model", "gradients", "factors", "direction", "scores"):
        print(
            name,
            run(
                stages[name],
            ),
            flush=True,
        )
    size = sum(path.stat().st_size for path in (root / paths.FACTORS).iterdir()) / 1e9
    whole = (root / paths.scores("influence")).rename(root / "whole.parquet")
    print(
        f"With a quarter of {size:.2f} GB:", run(stages["factors"], UNSPAN_FACTORS_GB=str(size / 4))
    )
    run(stages["direction"])
    run(stages["scores"])
    print("The scores differ by", difference(root / paths.scores("influence"), whole))
    print("Predicted, in GB:", {name: round(n / 1e9, 1) for name, n in _predicted(root).items()})


def _project(root: Path, changes: Mapping[str, Any]) -> list[Stage]:
    return scratch_project(root, None, changes, device())


def _write_rows(root: Path, copies: int) -> None:
    """In place of `prepare`. Each copy is about other people."""
    params = load_params(root)
    rows: dict[str, list[Any]] = {"forget": [], "retain": [], "questions": []}
    for seed in range(copies):
        data = params.data.model_copy(update={"seed": seed}).dataset()
        asked = params.data.first_rows(data.questions, params.evaluation)
        parts: tuple[list[Any], ...] = (data.forget, data.retain, asked)
        for name, part in zip(rows, parts, strict=True):
            rows[name] += [replace(row, example_id=f"{row.example_id}-{seed}") for row in part]
    tables.write_examples(root / paths.FORGET, rows["forget"])
    tables.write_examples(root / paths.RETAIN, rows["retain"])
    tables.write_questions(root / paths.QUESTIONS, rows["questions"])
    text = root / paths.training_text("target")
    tables.write_examples(text, rows["forget"] + rows["retain"], tables.TRAINING_TEXT)


def _predicted(root: Path) -> dict[str, float]:
    """As `unspan check` would."""
    params = load_params(root)
    encoder = load_encoder(root / paths.TARGET, params.prompt)
    forget, retain = (
        encoder.encode_all(tables.read_examples(root / path))
        for path in (paths.FORGET, paths.RETAIN)
    )
    config, machine = (
        load_config(Source(str(root / paths.TARGET))),
        Machine(device(), memory_budget(device())),
    )
    return estimate(params, config, forget, retain, machine).memory


if __name__ == "__main__":
    measurements = {"examples": examples, "tokens": tokens, "budget": budget}
    if sys.argv[1:] not in [[name] for name in measurements]:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        measurements[sys.argv[1]](Path(scratch))
