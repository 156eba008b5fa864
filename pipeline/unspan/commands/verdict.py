"""`unspan verdict`, and whether the report is up to date."""

import json
import sys
from pathlib import Path

from unspan.commands.choices import chosen_run
from unspan.core.errors import UnspanError, printable
from unspan.core.files import read_fields
from unspan.erasure.state import require_text
from unspan.project import paths
from unspan.project.git_dvc import dvc
from unspan.project.links import drop_broken_links
from unspan.project.params import load_params

PASSED, FAILED, NO_VERDICT = 0, 1, 2
NAMED = 3


def print_verdict(run: str | None, as_json: bool) -> int:
    """It returns the exit status. An error must not look like a fail, so it has its own."""
    try:
        params = load_params()
        require_text(Path())
        if not params.judged_runs:
            raise UnspanError(
                "Only runs on your own files get a verdict. For a benchmark, see `unspan results`."
            )
        name, verdicts = chosen_run(params, run), read_fields(paths.NOTES).get("verdicts", {})
        if reason := why_stale():
            raise UnspanError(f"The verdict is out of date: {reason}")
        if name not in verdicts:
            raise UnspanError(f"The report has no verdict on {name}. Run `dvc repro`.")
    except (UnspanError, OSError) as error:
        print(f"unspan: error: {printable(str(error))}", file=sys.stderr)
        return NO_VERDICT
    summary = verdicts[name]["summary"]
    print(json.dumps(summary) if as_json else printable("\n".join(verdicts[name]["text"])))
    return PASSED if summary["passed"] else FAILED if summary["faults"] else NO_VERDICT


def why_stale() -> str | None:
    """DVC alone decides what is up to date."""
    drop_broken_links()
    try:
        stages = list(json.loads(dvc(Path(), "status", "--json", "--with-deps", "report")))
    except UnspanError as error:
        return f"DVC cannot confirm the report ({error})."
    more = f" and {len(stages) - NAMED} more" if len(stages) > NAMED else ""
    return f"{', '.join(stages[:NAMED])}{more} changed. Run `dvc repro`." if stages else None
