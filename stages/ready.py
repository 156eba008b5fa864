"""The folder that one scorer's `scores` stage waits for. dvc.yaml says why there is one."""

from unspan.core.files import write_fields
from unspan.project import paths
from unspan.project.params import Params


def main(params: Params, name: str) -> None:
    method = params.scorers[name].name
    write_fields(paths.ready(method, name) / "method.json", method=method)
