"""`unspan release`."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from unspan.commands.choices import chosen_run
from unspan.commands.upgrade import project_release
from unspan.commands.verdict import why_stale
from unspan.core.artifacts import read_examples
from unspan.core.errors import UnspanError, printable
from unspan.core.files import read_fields, require
from unspan.erasure import record
from unspan.erasure.handover import inherited, own_files, people_in, source_fields
from unspan.erasure.state import Released, add_release, now, require_text
from unspan.project import paths
from unspan.project.git_dvc import git
from unspan.project.params import Params, load_params
from unspan.project.request_id import request_id
from unspan.report.verdict import describe_findings
from unspan.verdict.decision import Verdict
from unspan.verdict.records import read_questioning

DTYPES = ("float32", "bfloat16", "float16")
FORCE = "Nothing was written. `--force` releases it all the same, and the record says so."


def release(folder: Path, run: str | None, dtype: str | None, force: bool) -> None:
    params, root = load_params(), Path()
    own_files(params)
    require_text(root)
    _require_free(folder := folder.resolve())
    if dtype not in (None, *DTYPES):
        raise UnspanError(f"--dtype is {dtype!r}. Choose from {', '.join(DTYPES)}.")
    name = chosen_run(params, run)
    for path in (paths.checkpoint(name), paths.PROBES, paths.QUESTIONS):
        require(path)
    forced = _objections(name, force)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f"{folder.name}.", folder.parent) as temporary:
        scratch = Path(temporary) / folder.name
        models, verdict = _write_and_judge(scratch, params, name, dtype)
        text = "\n".join(describe_findings("the released file", verdict))
        if not verdict.passed and not force:
            raise UnspanError(
                f"{name} passed, and its file in {models['after']['dtype']} does not.\n{text}\n"
                f"Unlearn again with a greater depth, or release with --dtype float32. {FORCE}"
            )
        forced += ["the released file did not pass"] * (not verdict.passed)
        fields = _fields(params, name, models, verdict, forced)
        written = record.write_record(scratch, fields)
        scratch.replace(folder)
    add_release(root, Released(folder, written))
    print(printable(text))
    print(f"Released {name} to {folder}, in {models['after']['dtype']}.")
    if forced:
        print(f"The record says that it was forced, although {', and '.join(forced)}.")
    print(f"Its record is {record.RECORD}, and {record.PAGE} for an auditor. Next: unspan purge")


def _require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UnspanError(f"{folder} is not an empty folder. Name a new or empty one.")
    for own in (*paths.PURGED_WHOLE, paths.CODE, Path("stages"), Path(".dvc"), Path(".git")):
        if folder.is_relative_to(own.resolve()):
            raise UnspanError(f"{own} is the project's own folder. Name one outside the project.")


def _objections(name: str, force: bool) -> list[str]:
    """In the record's words. Without `force`, the first is an error."""
    stale = why_stale()
    verdicts = read_fields(paths.NOTES).get("verdicts", {}) if paths.NOTES.exists() else {}
    passed = name in verdicts and verdicts[name]["summary"]["passed"]
    if stale and not force:
        raise UnspanError(f"The verdict is out of date: {stale} {FORCE}")
    if not passed and not force:
        raise UnspanError(f"{name} has not passed, and `unspan verdict` says why. {FORCE}")
    return ["the verdict was out of date"] * bool(stale) + ["the run had not passed"] * (not passed)


def _write_and_judge(
    folder: Path, params: Params, name: str, dtype: str | None
) -> tuple[dict[str, Any], Verdict]:
    # These take seconds to import, which a refusal need not wait for.
    from unspan.models.asking import Asker
    from unspan.models.checkpoints import load_encoder, load_model, open_encoder, save_pretrained
    from unspan.models.pinning import weight_files
    from unspan.models.products import fast_products
    from unspan.models.sources import Source, load_weights, stored_dtype
    from unspan.project.judging import judge

    source, first = Source.of(source_fields(Path())), inherited(Path(), params).first
    before = {"dtype": stored_dtype(source), "sha256": record.file_hashes(weight_files(source))}
    dtype = dtype or (first.dtype if first else stored_dtype(source))
    tokenizer = load_encoder(paths.checkpoint(name), params.prompt).tokenizer
    save_pretrained(folder, load_model(paths.checkpoint(name)), tokenizer, dtype)
    saved = replace(source, path=str(folder), revision=None, pickled=False, adapter=None)
    for file in weight_files(saved):  # which safetensors lets only their owner read
        shutil.copymode(folder / "config.json", file)
    after = {"dtype": dtype, "sha256": record.file_hashes(weight_files(saved))}
    print(f"Asking the file in {dtype} the verdict's questions.", flush=True)
    with fast_products():
        model = load_weights(saved, params.evaluation.dtype)
        asker = Asker(model, open_encoder(saved, saved, params.prompt), params.seed)
        answers, rechecks = judge(asker)
    verdict = Verdict(read_questioning(paths.PROBES), answers, params.verdict, rechecks)
    return {"before": before, "after": after}, verdict


def _fields(
    params: Params, name: str, models: dict[str, Any], verdict: Verdict, forced: list[str]
) -> dict[str, Any]:
    root, run, forget = Path(), params.runs[name], read_examples(paths.FORGET)
    dates = git(root, "log", "--max-parents=0", "--format=%cI").split()
    return {
        "request": request_id(root),
        "started": min(dates, default=None),
        "released": now(),
        "passed": bool(verdict.passed),
        "forced": forced or False,
        "versions": record.versions(project_release(root)["version"]),
        "models": models,
        "method": record.describe_method(run, _mask_method(params, run.selector), params.seed),
        "rows": {
            "subjects": len(people_in(forget)),
            "forget": len(forget),
            "retain": len(read_examples(paths.RETAIN)),
        },
        **record.describe_verdict(verdict),
        "earlier": record.describe_chain(inherited(root, params), verdict),
    }


def _mask_method(params: Params, selector: str) -> str:
    if selector in params.selectors:
        return params.scorers[params.selectors[selector].scorer].name
    return params.baselines[selector].name if selector in params.baselines else "reviewed"
