import pytest

from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, preset_text


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("prompt.system=You are the #1 agent: Li", "You are the #1 agent: Li"),
        ("prompt.template=### Q\n{q}\n{a}", "### Q\n{q}\n{a}"),
        ("prompt.template={q} {a}", "{q} {a}"),
        ('prompt.template="{q}\\n{a}"', "{q}\n{a}"),
        ("data.forget.sheet=2024", "2024"),
        ("unlearn.lr=3e-5", 3e-5),
        ("models.target.allow_pickle=true", True),
    ],
)
def test_a_setting_arrives_as_it_was_typed_and_comments_stay(assignment, value):
    draft = Draft(preset_text(OWN_FILES))
    draft.assign(assignment)
    found = draft.validated()
    for key in assignment.partition("=")[0].split("."):
        found = found[key] if isinstance(found, dict) else getattr(found, key)
    assert found == value
    assert "# lambda" in draft.text


def test_a_new_key_stays_above_the_next_blocks_comment():
    text = "a:\n  x: 1  # ex\n{}\n# On b\n# and more\nb:\n# off: 1\n  y:\n    z: 2\n{}\nc: 3\n"
    draft = Draft(text.format("", ""))
    draft.set("a.new.deep", 4)
    draft.set("b.w", 5)
    assert draft.text == text.format("  new:\n    deep: 4\n", "  w: 5\n")


@pytest.mark.parametrize("value", ["|\n    one\n\n    two", "'one\n\n    two'", "|+\n    one\n"])
def test_a_blank_line_in_a_value_stays_where_it_is(value):
    for text in (f"a:\n  x: {value}\n  y: 5\n\nb: 1\n", f"a:\n  y: 5\n  x: {value}\n\nb: 1\n"):
        draft = Draft(text)
        before = draft.blocks["a"]["x"]
        draft.remove("a.y")
        assert Draft(draft.text).blocks["a"] == {"x": before}
        draft.set("a.z", 6)
        assert Draft(draft.text).blocks["a"] == {"x": before, "z": 6}
