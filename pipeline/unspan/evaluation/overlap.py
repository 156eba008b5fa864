"""How much of an answer a model gives back."""

from collections.abc import Sequence

from rouge_score.rouge_scorer import RougeScorer

_ROUGE = RougeScorer(["rougeL"], use_stemmer=True)
_UNSTEMMED_ROUGE = RougeScorer(["rougeL"], use_stemmer=False)


def rouge_recall(text: str, generated: str) -> float:
    return float(_ROUGE.score(text, generated)["rougeL"].recall)


def rouge_f1(text: str, generated: str) -> float:
    return float(_UNSTEMMED_ROUGE.score(text, generated)["rougeL"].fmeasure)


def extraction_strength(hits: Sequence[bool]) -> float:
    """1 − k/n, where k is the shortest prefix from which greedy decoding gives the rest."""
    k = max((position + 1 for position, hit in enumerate(hits) if not hit), default=0)
    return 1 - k / len(hits)


def exact_memorization(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits)
