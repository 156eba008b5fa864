import pytest

from tests.released import ROOT, released_preset
from tests.tiny import preset_params
from unspan.masks.facts import Facts
from unspan.objectives.level import Level
from unspan.project import presets
from unspan.project.edits import Draft

_LATER = ("lume-small", "muse-books-llama2-7b", "wmdp-zephyr-7b")
RELEASED = [name for name in presets.names() if name not in _LATER and not name.endswith("-peers")]


def test_the_checkouts_params_are_the_preset_quick():
    assert (ROOT / "params.yaml").read_text() == presets.preset_text("quick")


@pytest.mark.parametrize("name", [*RELEASED, presets.OWN_FILES])
def test_a_released_preset_opens_and_differs_from_todays_only_in_the_recipe(name):
    released = Draft(released_preset("own/params" if name == presets.OWN_FILES else name))
    if name == "muse-llama2-7b":
        released.set("unlearn.weight_decay", 0.0)  # as the changelog says
    old, new = dict(released.validated()), dict(preset_params(name))
    assert isinstance(old["runs"]["unspan"].objective, Level)
    old["baselines"]["facts"] = Facts()
    old["runs"]["unspan"] = new["runs"]["unspan"]
    if name == presets.OWN_FILES:
        assert old["data"].held_out == 0.2
        old["data"] = old["data"].model_copy(update={"held_out": 0})
        del old["runs"]["span_npo"]
    assert old == new


def test_an_overlay_merges_replaces_and_removes_and_comments_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(presets, "PRESETS", tmp_path)
    (tmp_path / "base.yaml").write_text(
        "# Base\nformat: 1\n\n# On a\na:\n  x: 1  # ex\n  y: 2  # why\n  z: 3\n\n"
        "# On b\nb:\n  x: 1\n\nc: {x: 1}\n"
    )
    (tmp_path / "over.yaml").write_text(
        "# Over\nextends: base\n\na:\n  x: 1000\n  y: 5  # new\n  z: !remove\n  w: 6\n\n"
        "# Also on b\nb: !replace\n  y: 2\n"
    )
    assert presets.preset_text("over") == presets.FIRST_LINE + (
        "# Over\nformat: 1\n\n# On a\na:\n  x: 1000  # ex\n  y: 5  # new\n  w: 6\n\n"
        "# Also on b\nb:\n  y: 2\n\nc: {x: 1}\n"
    )
