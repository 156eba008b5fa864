"""The facts of the forget rows, with the user's corrections."""

from unspan.core import processes
from unspan.core.artifacts import read_examples
from unspan.facts.corrections import read_corrections
from unspan.facts.finder import find_facts
from unspan.facts.table import entries, write_facts
from unspan.models.checkpoints import load_base, load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params

SHARED = True


def main(params: Params) -> None:
    forget, retain = read_examples(paths.FORGET), read_examples(paths.RETAIN)
    corrections, encoder = (
        read_corrections(params.data.local),
        load_encoder(paths.TARGET, params.prompt),
    )
    found = find_facts(load_model(paths.TARGET), load_base(paths.TARGET), encoder, forget, retain)
    facts = corrections.applied(found, forget)
    if processes.is_first():
        write_facts(paths.FACTS, facts)
        print(f"Found {len(entries(facts))} values. `unspan facts` lists them.")
