"""What a stage knows about the request besides its rows."""

from functools import partial

from unspan.benchmarks.earlier import read_earlier
from unspan.facts.background import Background
from unspan.facts.table import read_facts
from unspan.models.checkpoints import load_base
from unspan.project import paths


def read_background() -> Background:
    facts, base = partial(read_facts, paths.FACTS), partial(load_base, paths.TARGET)
    return Background(facts, base, read_earlier(paths.RETAIN).erased)
