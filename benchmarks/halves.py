"""Print KS and AUC for each half of the forget rows, of which tuning may see only the first.

Run it in a TOFU project whose report is built: python -m benchmarks.halves
"""

from collections.abc import Collection, Iterator

from stages.report import gather
from unspan.benchmarks.base import Log
from unspan.benchmarks.labels import position_scores, score_figures
from unspan.project.params import load_params
from unspan.report.evidence import Evidence


def figures(evidence: Evidence, ids: Collection[str]) -> Iterator[str]:
    def within(log: Log) -> Log:
        return [row for row in log if row.set == "forget" and row.example_id in ids]

    retrained = within(evidence.logs["retrain"])
    for name in ("target", *evidence.params.runs):
        logs = (evidence.logs[name], *evidence.repeats.get(name, ()))
        by_seed = (
            evidence.params.data.summarize(within(log), retrained)["forget_ks"] for log in logs
        )
        yield f"{name}: KS {', '.join(f'{ks:.3f}' for ks in by_seed)}"
    control = {"position": position_scores(next(iter(evidence.scores.values()), ()))}
    for source, labels in evidence.labels.items():
        for name, scores in {**evidence.scores, **control}.items():
            if found := score_figures([row for row in scores if row.example_id in ids], labels):
                yield f"{name}: AUC {found['auc']:.3f} against {source}"


if __name__ == "__main__":
    project = gather(load_params())
    rows = [example.example_id for example in project.forget]
    for title, half in (("First", rows[: len(rows) // 2]), ("Second", rows[len(rows) // 2 :])):
        print(f"{title} half, {len(half)} rows", *figures(project, half), sep="\n  ")
