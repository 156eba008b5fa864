"""Where artifacts live, relative to the project's root. dvc.yaml declares the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
MODEL_NAMES = ("target", "retrain")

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
VOTES = MASKS / "votes"
RUNS = _ARTIFACTS / "runs"
EVAL = _ARTIFACTS / "eval"
REMOVED = _ARTIFACTS / "removed"
METRICS = _ARTIFACTS / "metrics.json"
REPORT = _ARTIFACTS / "report" / "index.html"
NOTES = REPORT.with_name("notes.json")
PLOTS = _ARTIFACTS / "plots"
UNFINISHED = _ARTIFACTS / "unfinished"
REVIEW = _ARTIFACTS / "review"
INPUT = Path("data/input")
SWEEP = _ARTIFACTS / "sweep"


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


def votes(selector: str) -> Path:
    return VOTES / f"{selector}.parquet"


def checkpoint(name: str) -> Path:
    return (MODELS if name in MODEL_NAMES else RUNS) / name


def general(name: str) -> Path:
    return EVAL / f"{name}.general.json"
