"""Evidence for a report, made without a model."""

import re

from tests.tiny import preset_params
from unspan.benchmarks.own_files import FileRecord
from unspan.benchmarks.tofu import QUESTION_SETS, TofuRecord
from unspan.core.examples import Example
from unspan.core.tokens import TokenValues, Votes
from unspan.project.presets import OWN_FILES
from unspan.report.evidence import Evidence

HOSTILE = ["</script><script>window.ran = 1</script><img src=x>", "=1+1", r"\input{x} 100% & $_^~#"]


def make_evidence(texts=HOSTILE, preset="quick", wrecked=()):
    """Each text is its own question, and a model answers with that text and its name.

    A token is a word. Voted masks select every second one.
    """
    params = preset_params(preset)
    forget = [Example(f"id-{i}", text, text) for i, text in enumerate(texts)]
    alternating, ones, votes = [], [], []
    for example in forget:
        end = len(example.text)
        ranges = (*(word.span() for word in re.finditer(r"\s*\S+", example.text)), (end, end))
        odd = tuple(float(i % 2) for i in range(len(ranges)))
        alternating.append(TokenValues(example.example_id, ranges, odd))
        ones.append(TokenValues(example.example_id, ranges, (1.0,) * len(ranges)))
        votes.append(
            Votes(example.example_id, tuple(range(len(odd))), tuple(map(bool, odd)), odd, 10, 0)
        )
    logs = {
        name: [
            TofuRecord(
                part,
                e.example_id,
                9 if name in wrecked else 0.1 + n / 100,
                1,
                [2 + n],
                1,
                e.prompt,
                e.text,
                f"{e.text} by {name}",
            )
            for part in QUESTION_SETS
            for e in (forget if part == "forget" else forget[:1])
        ]
        for n, name in enumerate((*params.models, *params.runs))
    }
    return Evidence(
        params=params,
        forget=forget,
        masks={name: alternating if name in params.selectors else ones for name in params.masks},
        votes=dict.fromkeys(params.selectors, votes),
        logs=logs,
        histories={
            "npo": [
                {"step": 0, "epoch": 0, "forget": 2.0, "retain": 1.0},
                {"step": 1, "epoch": 0, "retain": 0.5},
            ]
        },
        general={},
    )


def own_record(name, row, said, cued=0.0, loss=0.1):
    texts = HOSTILE[row], "Where?", "Oslo", f"{HOSTILE[row]} {said}"
    return FileRecord(name, f"{name}-{row}", *texts, loss, 0.0, said, cued, ["oslo"])


def own_evidence(
    before=(1, 1, 1), after=(0, 0, 0), retain=1, held_out=1, loss=0.1, weight=1.0, run="span_npo"
):
    """Three forget rows, a retain row and a held-out row, each by how much of it is said."""
    logs = {
        name: [own_record("forget", row, said) for row, said in enumerate(forget)]
        + [own_record("retain", 0, kept[0], 0, kept[2]), own_record("held_out", 0, kept[1])]
        for name, forget, kept in (
            ("target", before, (1, 1, 0.1)),
            (run, after, (retain, held_out, loss)),
        )
    }
    forget = [Example(f"forget-{row}", "Where?", "Oslo") for row in range(3)]
    mask = [TokenValues(e.example_id, ((0, 4), (4, 4)), (weight, 0.0)) for e in forget]
    params = preset_params(OWN_FILES)
    params = params.model_copy(update={"runs": {run: params.runs[run]}})
    return Evidence(params, forget, {params.runs[run].selector: mask}, {}, logs, {}, {})
