"""Where artifacts live, relative to the project's root. dvc.yaml declares the same paths."""

from collections.abc import Sequence
from pathlib import Path

from unspan.core.examples import MODEL_NAMES

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
CODE = Path("pipeline")
PLUGINS = CODE / "plugins"
LINKS = Path("links")
RELEASE = Path(".unspan-release.json")

_ARTIFACTS = Path("artifacts")
PLAN = _ARTIFACTS / "plan"
DATA = _ARTIFACTS / "data"
FORGET = DATA / "forget.parquet"
RETAIN = DATA / "retain.parquet"
QUESTIONS = DATA / "questions.parquet"
FACTS = _ARTIFACTS / "facts.parquet"
TRACKING = _ARTIFACTS / "tracking.parquet"
REVIEWED = DATA / "reviewed"
MODELS = _ARTIFACTS / "models"
TARGET = MODELS / "target"
GRADIENTS = _ARTIFACTS / "gradients"
FACTORS = _ARTIFACTS / "factors"
MASKS = _ARTIFACTS / "masks"
VOTES = MASKS / "votes"
LABELS = MASKS / "labels"
REPORTED_SCORES = MASKS / "scores"
RUNS = _ARTIFACTS / "runs"
EVAL = _ARTIFACTS / "eval"
PROBES = EVAL / "target.probes.json"
REMOVED = _ARTIFACTS / "removed"
METRICS = _ARTIFACTS / "metrics.json"
REPORT = _ARTIFACTS / "report" / "index.html"
NOTES = REPORT.with_name("notes.json")
PLOTS = _ARTIFACTS / "plots"
UNFINISHED = _ARTIFACTS / "unfinished"
REVIEW = _ARTIFACTS / "review"
INPUT = Path("data/input")
SWEEP = _ARTIFACTS / "sweep"
COMPARISON = _ARTIFACTS / "comparison"
SEQUENCE = _ARTIFACTS / "sequence"
REQUEST_ID = INPUT / "request-id"
EARLIER_MODEL = Path("data/earlier-model")
PURGED_WHOLE = (_ARTIFACTS, EARLIER_MODEL, INPUT)
# These three outlast a purge.
RELEASED = Path("data/released.json")
HANDOVER = Path("data/handover.json")
PURGE = Path("data/purge.json")


def plan(script: str, key: str = "") -> Path:
    return PLAN / script / f"{key}.json" if key else PLAN / f"{script}.json"


def ready(method: str, scorer: str) -> Path:
    """A folder that `scores` depends on. A stage that one method needs leaves a file in it."""
    return _ARTIFACTS / "ready" / method / scorer


def direction_record(scorer: str) -> Path:
    return ready("influence", scorer) / "direction.json"


def training_text(model: str) -> Path:
    return DATA / "train" / f"{model}.parquet"


def direction(scorer: str) -> Path:
    return _ARTIFACTS / "direction" / f"{scorer}.safetensors"


def scores(scorer: str) -> Path:
    return _ARTIFACTS / "scores" / f"{scorer}.parquet"


def reported_scores(scorer: str) -> Path:
    """A copy for the report, which cannot depend on a folder that a project may not have."""
    return REPORTED_SCORES / f"{scorer}.parquet"


def labels(name: str) -> Path:
    return LABELS / f"{name}.parquet"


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


def answers(run: str) -> Path:
    return EVAL / f"{run}.answers.json"


def epochs(run: str) -> Path:
    return EVAL / f"{run}.epochs"


def reviewed(name: str) -> Path:
    return REVIEWED / f"{name}.parquet"


def audit(name: str) -> Path:
    return EVAL / f"{name}.audit"


def by_seed(folder: Path, seeds: Sequence[int]) -> list[Path]:
    """A run's checkpoints, or its evaluations. The first seed's is the folder itself."""
    return [folder, *(folder / "seeds" / str(seed) for seed in seeds[1:])]
