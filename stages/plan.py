"""For each other stage, whether a run needs it, and the hash of the code that it uses."""

from pathlib import Path

from unspan.project.links import drop_broken_links
from unspan.project.params import Params
from unspan.project.plan import write_plan


def main(params: Params) -> None:
    drop_broken_links()
    write_plan(Path(), params)
