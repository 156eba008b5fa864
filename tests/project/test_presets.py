import pytest

from tests.released import ROOT, released_preset
from tests.tiny import preset_params
from unspan.project import presets
from unspan.project.edits import Draft


def test_the_checkouts_params_are_the_preset_quick():
    assert (ROOT / "params.yaml").read_text() == presets.preset_text("quick")


@pytest.mark.parametrize("name", [*presets.names(), presets.OWN_FILES])
def test_a_released_preset_opens_and_means_what_its_overlay_does(name):
    released = Draft(released_preset("own/params" if name == presets.OWN_FILES else name))
    assert released.validated() == preset_params(name)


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
