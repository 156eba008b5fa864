"""Where artifacts live, relative to the project's root. dvc.yaml declares the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")

_ARTIFACTS = Path("artifacts")
DATA = _ARTIFACTS / "data"
FORGET = DATA / "forget.parquet"
RETAIN = DATA / "retain.parquet"
QUESTIONS = DATA / "questions.parquet"
MODELS = _ARTIFACTS / "models"
TARGET = MODELS / "target"
GRADIENTS = _ARTIFACTS / "gradients"
FACTORS = _ARTIFACTS / "factors"
MASKS = _ARTIFACTS / "masks"
RUNS = _ARTIFACTS / "runs"
EVAL = _ARTIFACTS / "eval"
REMOVED = _ARTIFACTS / "removed"
METRICS = _ARTIFACTS / "metrics.json"
REPORT = _ARTIFACTS / "report" / "index.html"


def training_text(model: str) -> Path:
    return DATA / "train" / f"{model}.parquet"


def direction(scorer: str) -> Path:
    return _ARTIFACTS / "direction" / f"{scorer}.safetensors"


def scores(scorer: str) -> Path:
    return _ARTIFACTS / "scores" / f"{scorer}.parquet"


def spans(scorer: str) -> Path:
    return _ARTIFACTS / "spans" / f"{scorer}.parquet"


def mask(selector: str) -> Path:
    return MASKS / f"{selector}.parquet"
