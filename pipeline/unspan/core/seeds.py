"""Random draws that depend on what they are for, never on batching or on earlier draws."""

import hashlib
import json

import numpy as np


def generator(*key: str | int) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps(key).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
