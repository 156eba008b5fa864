"""Evidence for a report, made without a model."""

import re

from tests.tiny import preset_params
from unspan.benchmarks.own_files import FileRecord
from unspan.benchmarks.tofu import QUESTION_SETS, TofuRecord
from unspan.core.examples import ANSWER, Example
from unspan.core.tokens import TokenValues, Votes
from unspan.english.finder import Fact
from unspan.english.values import Value
from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, preset_text
from unspan.report.evidence import Evidence
from unspan.verdict.decision import Verdict
from unspan.verdict.records import Answer, Hit, Probe, Questioning

HOSTILE = ["</script><script>window.ran = 1</script><img src=x>", "=1+1", r"\input{x} 100% & $_^~#"]
GONE = dict.fromkeys(range(3), "Nowhere")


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


def own_evidence(*runs, weight=1.0, retain=("Where is Bo from?", "Rome")):
    """Three forget rows about hostile subjects, and one retain row.

    Each run is a name, with its answers to the five rows that they replace, by place.
    """
    forget = [
        Example(f"forget-{n}", f"Where is {s} from?", "Oslo", s) for n, s in enumerate(HOSTILE)
    ]
    rows = [*forget, Example("retain-0", *retain), Example("held_out-0", "And Al?", "Bern")]
    facts = [Fact(e.example_id, e.subject, Value("name", "Oslo"), ANSWER, (0, 4)) for e in forget]
    probes = [
        Probe("asked", e.prompt, example_id=e.example_id)
        if e in forget
        else Probe("retain", e.prompt, example_id=e.example_id, expected=(Value("name", e.text),))
        for e in rows
    ]

    def answers(changes):
        texts = [changes.get(n, row.text) for n, row in enumerate(rows)]
        return [
            Answer(t, True, (Hit(n, t),) * (t == "Oslo" and n < 3)) for n, t in enumerate(texts)
        ]

    def log(said):
        return [
            FileRecord(
                e.example_id.split("-")[0],
                e.example_id,
                e.subject,
                e.prompt,
                e.text,
                a.text,
                0.1,
                0.0,
                float(a.text == e.text),
                0.0,
                ["oslo"],
            )
            for e, a in zip(rows, said, strict=True)
        ]

    draft = Draft(preset_text(OWN_FILES))
    draft.set("runs.span_npo", {"selector": "span"})
    given, params = dict(runs), draft.validated()
    target = Questioning(facts, probes, answers(given.pop("target", {})))
    params = params.model_copy(update={"runs": {name: params.runs[name] for name in given}})
    mask = [TokenValues(e.example_id, ((0, 4), (4, 4)), (weight, 0.0)) for e in forget]
    logs = {"target": log(target.answers)} | {n: log(answers(c)) for n, c in given.items()}
    verdicts = {n: Verdict(target, answers(c), params.verdict) for n, c in given.items()}
    masks = {run.selector: mask for run in params.runs.values()}
    return Evidence(params, forget, masks, {}, logs, {}, {}, verdicts=verdicts)
