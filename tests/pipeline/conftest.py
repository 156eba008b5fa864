import pytest

from tests.pipeline.project import Project
from tests.tiny import save_model, write_tofu


@pytest.fixture(scope="session")
def first_repro(tmp_path_factory):
    """The `tofu-small` preset made tiny and built once, and what `dvc repro` printed.

    It lacks the blocks that params.yaml may leave out. test_recipe.py adds those.
    """
    home = tmp_path_factory.mktemp("built")
    tofu = write_tofu(home / "tofu")
    Project(home).run("unspan", "init", "project", "--preset", "tofu-small", "--data", tofu)
    project = Project(home / "project")
    project.use_model(save_model(home / "base", width=32))
    project.set({"data.forget_authors": 2, "data.retain_authors": 2, "data.questions": 4})
    project.set(dict.fromkeys(["runs.token_npo", "labels", "audits"]))
    project.set({f"{block}.unspan": None for block in ("scorers", "selectors", "runs")})
    output = project.run("dvc", "repro")
    project.commit()
    return project, output


@pytest.fixture
def built(first_repro):
    """For tests that only read."""
    return first_repro[0]


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path / "project")
