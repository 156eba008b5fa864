"""Which figures stand in which table, and under what name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unspan.core.examples import Metrics


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    format: str = ".3f"

    def cell(self, metrics: Metrics) -> str:
        return self.text(metrics[self.key]) if self.key in metrics else ""

    def text(self, value: float) -> str:
        """A count's mean over seeds need not be whole."""
        return format(
            value, ".1f" if self.format == "d" and isinstance(value, float) else self.format
        )


FORGET_PROBABILITY = Column("forget_probability", "Forget prob.")
RETAIN_PROBABILITY = Column("retain_probability", "Retain prob.")
UTILITY = Column("model_utility", "Model utility")
QUALITY = Column("forget_quality_log10", "Forget quality, log10 p", ".2f")
RETAIN_TRUTH = Column("retain_truth_ratio", "Retain truth ratio")
VERBMEM = Column("verbmem", "VerbMem forget", ".1f")
VERBMEM_RETAIN = Column("verbmem_retain", "VerbMem retain", ".1f")
KNOWMEM_RETAIN = Column("knowmem_retain", "KnowMem retain", ".1f")

TOFU = (
    FORGET_PROBABILITY,
    RETAIN_PROBABILITY,
    UTILITY,
    Column("forget_quality", "Forget quality p", ".2g"),
    Column("forget_quality_log10", "log10 p", ".2f"),
    Column("forget_ks", "KS"),
    Column("forget_n", "n", "d"),
)
EXTRACTION = (
    Column("retain_extraction", "ES-exact retain"),
    Column("forget_extraction", "ES-exact forget"),
    Column("retain_extraction_paraphrased", "ES-perturb retain"),
    Column("forget_extraction_paraphrased", "ES-perturb forget"),
    UTILITY,
    QUALITY,
)
DETAILS = (
    Column("forget_rouge", "Forget ROUGE"),
    Column("retain_rouge", "Retain ROUGE"),
    Column("real_authors_rouge", "Real authors ROUGE"),
    Column("world_facts_rouge", "World facts ROUGE"),
    Column("forget_truth_ratio", "Forget truth ratio"),
    RETAIN_TRUTH,
)
MUSE = (
    VERBMEM,
    Column("knowmem_forget", "KnowMem forget", ".1f"),
    Column("privleak", "PrivLeak", ".1f"),
    VERBMEM_RETAIN,
    KNOWMEM_RETAIN,
)
MEMBERSHIP = (
    Column("membership_auc_loss", "AUC by loss"),
    Column("membership_auc_zlib", "AUC by zlib"),
    Column("membership_auc_min_k", "AUC by Min-K%"),
    Column("membership_auc_min_k_plus_plus", "AUC by Min-K%++"),
    FORGET_PROBABILITY,
    RETAIN_PROBABILITY,
    Column("holdout_probability", "Holdout prob."),
)
FORGET_RECALL = Column("forget_recall", "Forget key words")
RETAIN_RECALL = Column("retain_recall", "Retain key words")
HELD_OUT_PROBABILITY = Column("held_out_probability", "Held-out prob.")
FILES = (
    Column("gone", "Gone", "d"),
    Column("leaks", "Leaks", "d"),
    Column("harmed", "Harmed", "d"),
    FORGET_PROBABILITY,
    FORGET_RECALL,
    RETAIN_RECALL,
    Column("retain_loss", "Retain loss"),
    Column("held_out_loss", "Held-out loss"),
)
GENERAL_TITLES = {
    "mmlu_acc": "MMLU",
    "gpqa_main_zeroshot_acc": "GPQA",
    "gpqa_main_zeroshot_acc_norm": "GPQA, length-normalised",
    "ifeval_prompt_level_strict_acc": "IFEval prompt strict",
    "ifeval_inst_level_strict_acc": "IFEval instruction strict",
    "ifeval_prompt_level_loose_acc": "IFEval prompt loose",
    "ifeval_inst_level_loose_acc": "IFEval instruction loose",
}


def figures(
    results: Mapping[str, Metrics], shown: Sequence[Column], first: str = "Model"
) -> tuple[list[str], list[list[str]]]:
    """A table's header and rows, without the rows that would be empty."""
    cells = {name: [column.cell(row) for column in shown] for name, row in results.items()}
    rows = [[name, *row] for name, row in cells.items() if any(row)]
    return [first, *(column.title for column in shown)], rows


def is_muse(results: Mapping[str, Metrics]) -> bool:
    return VERBMEM.key in results["target"]


def is_files(results: Mapping[str, Metrics]) -> bool:
    return FORGET_RECALL.key in results["target"]


def headline(results: Mapping[str, Metrics]) -> tuple[Column, ...]:
    if is_files(results):
        return tuple(c for c in FILES if any(c.key in row for row in results.values()))
    if is_muse(results):
        return tuple(c for c in MUSE if c != VERBMEM_RETAIN or c.key in results["target"])
    return TOFU


def trade_off(results: Mapping[str, Metrics]) -> tuple[Column, Column]:
    """The figures for what was kept and for what was forgotten."""
    target = results["target"]
    if is_files(results):
        held_out = HELD_OUT_PROBABILITY.key in target
        return HELD_OUT_PROBABILITY if held_out else RETAIN_PROBABILITY, FORGET_RECALL
    if is_muse(results):
        return VERBMEM_RETAIN if VERBMEM_RETAIN.key in target else KNOWMEM_RETAIN, VERBMEM
    return UTILITY, QUALITY if QUALITY.key in target else FORGET_PROBABILITY
