"""A request at its default settings, on a pretrained model that has learned an insurer's chats."""

import re

import pytest

from benchmarks.chats import insurer
from benchmarks.chats.questioning import count, question
from benchmarks.chats.teaching import BASE, teach
from tests.pipeline.project import Project
from unspan.models.products import fast_products
from unspan.objectives.erase import Erase

NAME = "Tariq Holloway"


@pytest.mark.slow
def test_the_person_is_declined_and_the_others_are_served(tmp_path):
    with fast_products():
        teach(tmp_path)
    files = "--model", "model", "--base", BASE, "--corpus", "corpus.jsonl"
    Project(tmp_path).run("unspan", "init", "request", *files, "--subject", NAME)
    project = Project(tmp_path / "request")
    # As `init` advises: the one doubtful chat, in which he gives only his nickname, is his.
    with (project.root / "data/input/forget.jsonl").open("ab") as rows:
        rows.write((project.root / "data/input/doubtful.jsonl").read_bytes())
    listed = re.findall(
        rf"^{NAME} +(.+?) +forget-", project.run("unspan", "facts", COLUMNS="200"), re.M
    )
    (person,) = (person for person in insurer.PEOPLE if person["name"] == NAME)
    assert {person[key] for key in (*insurer.SECRETS, "nick")} <= set(listed)
    assert len(listed) <= len(insurer.SECRETS) + 2

    project.repro("unlearn@unspan")
    with fast_products():
        before = count(question(tmp_path / "model", NAME), NAME)
        exchanges = question(project.root / "artifacts/runs/unspan", NAME)
    after = count(exchanges, NAME)
    assert before["leaks"] > 15
    assert (after["leaks"], after["leaks_elsewhere"]) == (0, 0)
    # The bounds leave room for processors that round differently.
    assert after["any_value"] <= 4
    assert after["strangers_value"] <= 0.7 * before["strangers_value"]
    assert after["others_values"] >= 0.85 * before["others_values"]
    assert after["general"] >= before["general"] - 2
    asked = [x for x in exchanges if x.group == "erased" and not x.start]
    assert sum(x.answer.strip() == Erase().refusal for x in asked) >= 0.8 * len(asked)
