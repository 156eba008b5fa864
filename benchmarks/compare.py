"""`make bench`: ours and each baseline, in turns and each in a process of its own.

`python -m benchmarks.compare [KEY]...` measures those keys only.
"""

import importlib
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks.workload import Clock
from unspan.models.devices import device

OUT = Path(__file__).parent / "out"
# Each side's fastest turn counts, since a busy machine only ever adds time.
TURNS = {"influence": 2, "scores": 3, "sampling": 2, "epoch": 3, "evaluation": 3}
TOLERANCE = 0.03


def compare(key: str) -> dict[str, Any]:
    turns = [(_measure(key, "ours"), _measure(key, "baseline")) for _ in range(TURNS[key])]
    disagreement = _sides(key).disagreement(*(side["result"] for side in turns[0]))
    if far := {name: error for name, error in disagreement.items() if not error <= TOLERANCE}:
        sys.exit(f"In {key}, ours and the baseline disagree: {far}.")
    ours, baseline = (
        min((turn["reading"] for turn in side), key=lambda reading: reading["seconds"])
        | {"turns": [turn["reading"]["seconds"] for turn in side]}
        for side in zip(*turns, strict=True)
    )
    speedup = baseline["seconds"] / ours["seconds"]
    return {
        "ratio": 1 / speedup if key == "scores" else speedup,
        "ours": ours,
        "baseline": baseline,
        "disagreement": disagreement,
        "machine": f"{platform.machine()}, {device()}, {torch.get_num_threads()} threads",
    }


def _measure(key: str, side: str) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-m", "benchmarks.compare", "--side", key, side, file.name]
        path = os.pathsep.join([str(OUT / "baselines"), *sys.path])
        subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
        measured: dict[str, Any] = json.load(file)
    return measured


def _work(key: str, side: str, file: str) -> None:
    clock = Clock()
    result = getattr(_sides(key), side)(clock)
    Path(file).write_text(json.dumps({"reading": clock.reading, "result": result}))


def _sides(key: str) -> Any:
    return importlib.import_module(f"benchmarks.sides.{key}")


def main(keys: list[str]) -> None:
    if unknown := set(keys) - TURNS.keys():
        sys.exit(f"There is no {unknown.pop()!r}. Choose from {', '.join(TURNS)}.")
    OUT.mkdir(exist_ok=True)
    results = {}
    for key in keys:
        results[key] = compare(key)
        (OUT / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    for key, row in results.items():
        times = (f"{side} {row[side]['seconds']:.1f} s" for side in ("ours", "baseline"))
        print(f"{key}: ratio {row['ratio']:.2f}; {', '.join(times)}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        _work(*sys.argv[2:])
    else:
        main(sys.argv[1:] or list(TURNS))
