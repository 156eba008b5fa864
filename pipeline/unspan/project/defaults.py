"""The settings that a user's own model and files start with."""

import math
from pathlib import Path

OWN_PARAMS = Path(__file__).resolve().parent.parent / "presets" / "own" / "params.yaml"
MIN_STEPS = 24


def fitted_training(width: int, texts: int) -> dict[str, float]:
    """For a model's hidden size and a count of forget texts.

    The learning rate falls with the width, from 1e-4 at 135M to near the paper's 1e-5 at 7B.
    """
    batch_size = min(texts, 8)
    return {
        "epochs": max(5, math.ceil(MIN_STEPS / math.ceil(texts / batch_size))),
        "lr": float(f"{min(1e-4 * 576 / width, 1e-3):.2g}"),
        "batch_size": batch_size,
    }


def fitted_level(lr: float, epochs: int) -> dict[str, float]:
    """From what suits the other objectives. `level` cannot overshoot, so it takes more of both."""
    return {"lr": 2 * lr, "epochs": 12 * epochs // 5}
