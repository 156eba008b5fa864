"""Which stages an edit to the code reruns."""

import shutil

import pytest

from tests.examples import add_plugins
from unspan.core.errors import UnspanError
from unspan.project.edits import Draft
from unspan.project.params import load_params
from unspan.project.plan import plan_entry
from unspan.project.plugins import load_plugins
from unspan.project.presets import preset_text
from unspan.project.stages import list_stages
from unspan.project.template import copy_template

RUNS = {f"unlearn@{name}" for name in ("npo", "token_npo", "span_npo", "unspan")}
PLUGGED = {"unlearn@mine", "unlearn@made"}
MINE = """\
import math

from unspan.plugin import Objective
from . import _tools
from ._factory import make
from ._tools import shift

SCALE = 2


class Mine(Objective, name="mine"):
    def loss(self, text):
        return SCALE * self.part(text) + shift() + _tools.TABLE["a"]() + math.pi

    def part(self, text):
        return text.losses.sum()


Made = make(7)
"""
FACTORY = """\
from unspan.plugin import *


def make(factor):
    class Made(TokenObjective, name="made"):
        def loss(self, text):
            return factor * 5
"""
OTHER = """\
from unspan.plugin import Objective


class Other(Objective, name="other"):
    def loss(self, text):
        return text.losses.mean()
"""
TOOLS = """\
TABLE = {}


def register(function):
    TABLE[function.__name__] = function


@register
def a():
    return 10


def shift():
    return 20


def spare():
    return 30


TABLE["b"] = 40
"""


def entries(root):
    params = load_params(root)
    return {str(stage): plan_entry(stage, params) for stage in list_stages(root) if stage.plan}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    copy_template(root := tmp_path_factory.mktemp("code"))
    add_plugins(root, mine=MINE, _tools=TOOLS, _factory=FACTORY, other=OTHER)
    draft = Draft(preset_text("quick"))
    draft.set("runs.mine", {"selector": "all", "objective": "mine"})
    draft.set("runs.made", {"selector": "all", "objective": "made"})
    (root / "params.yaml").write_text(draft.text)
    yield root, entries(root)
    load_plugins(root / "none")


@pytest.fixture
def reruns(original, tmp_path):
    root = shutil.copytree(original[0], tmp_path / "project")

    def after(file, old, new):
        path = root / "pipeline" / file
        text = path.read_text() if path.exists() else ""
        assert old in text
        path.write_text(text.replace(old, new, 1))
        return {name for name, entry in entries(root).items() if entry != original[1][name]}

    return after


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (
            "training/loop.py",
            "    master_weights(model)",
            "    # Why\n\n    master_weights(model)",
            (),
        ),
        ("training/loop.py", "Teach the model", "Show the model", ()),
        ("training/loop.py", "count: int", "count: float", ()),
        ("training/loop.py", "def train(", "def unused(): pass\n\n\ndef train(", ()),
        ("commands/cli.py", "def main()", "def other()", ()),
        ("objectives/ascent.py", "-(text.weights", "(text.weights", ()),
        ("objectives/npo.py", "-2 / beta", "-3 / beta", RUNS - {"unlearn@unspan"}),
        ("objectives/unseen_text.py", "SAMPLES = 64", "SAMPLES = 65", ()),
        ("recipe/constants.py", "DIGIT = 2.3", "DIGIT = 2.4", {"unlearn@unspan"}),
        ("facts/finder.py", "OWN = 4.0", "OWN = 5.0", {"facts"}),
        (
            "objectives/base.py",
            "sum(map(sum, masks))",
            "1",
            {"unlearn@token_npo", "unlearn@span_npo", *PLUGGED},
        ),
        ("masks/facts.py", "max(weight, self.details)", "weight", {"select@facts"}),
        ("masks/votes.py", "s >= tau", "s > tau", {"vote@span"}),
        ("masks/influence/ekfac.py", "BAND = 256", "BAND = 128", {"factors"}),
        ("benchmarks/tofu.py", '"KS"', '"K-S"', {"report"}),
        ("benchmarks/tofu.py", 'method="exact"', 'method="auto"', {"report"}),
        ("benchmarks/muse.py", "ANSWER_TOKENS = 32", "ANSWER_TOKENS = 16", ()),
        ("data/fictional_facts.py", "Madrid", "Lima", {"prepare"}),
        (
            "training/schedule.py",
            "step + 1",
            "step + 2",
            {"model@target", "model@retrain", *RUNS, *PLUGGED},
        ),
    ],
)
def test_an_edit_reruns_the_stages_that_use_that_code(reruns, file, old, new, expected):
    found = reruns(f"unspan/{file}", old, new)
    # The report follows any other stage, whatever its own hash.
    assert (found - {"report"} or found) == set(expected)


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("mine.py", "SCALE = 2", "SCALE = 3", True),
        ("mine.py", "losses.sum()", "losses.max()", True),
        ("mine.py", "import math", "import cmath as math", True),
        ("mine.py", "import shift", "import spare as shift", True),
        ("_tools.py", "return 10", "return 11", True),
        ("_tools.py", "return 20", "return 21", True),
        ("_tools.py", "= 40", "= 41", True),
        ("words.txt", "", "a word", True),
        ("_factory.py", "* 5", "* 6", True),
        ("mine.py", "make(7)", "make(8)", True),
        ("other.py", "losses.mean()", "losses.max()", False),
        ("mine.py", "SCALE = 2", "SCALE = 2  # why", False),
        ("mine.py~", "", "a backup", False),
        ("new.py", "", "A = 1", False),
    ],
)
def test_an_edit_to_a_plugin_reruns_the_runs_that_use_its_file(reruns, file, old, new, counts):
    assert reruns(f"plugins/{file}", old, new) - {"report"} == (PLUGGED if counts else set())


def test_a_plugin_that_imports_by_name_depends_on_all_plugin_code(reruns, tmp_path):
    reruns("plugins/mine.py", "shift()", '__import__("plugins.other")')
    before = entries(tmp_path / "project")["unlearn@mine"]
    reruns("plugins/other.py", "mean()", "max()")
    assert entries(tmp_path / "project")["unlearn@mine"] != before


def test_a_helper_that_dvc_would_not_watch_is_refused(reruns, tmp_path):
    (tmp_path / "project/helper.py").touch()
    with pytest.raises(UnspanError, match=r"plugins\.mine imports helper in a way that would hide"):
        reruns(
            "plugins/mine.py", "        return SCALE", "        import helper\n        return SCALE"
        )
