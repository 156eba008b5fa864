import numpy as np
import pytest

from unspan.benchmarks.measures import membership_auc
from unspan.benchmarks.muse import Muse, MuseRecord


def log(forget, holdout):
    scores = {"privleak_forget": forget, "privleak_holdout": holdout}
    return [
        MuseRecord(name, str(n), min_k=s) for name, own in scores.items() for n, s in enumerate(own)
    ]


def test_a_summary_worked_on_paper():
    """Of four pairs, forget scores higher in one and ties in one, so A = 3/8. Retrain's is 1/2."""
    rouges = [("verbmem_forget", 1), ("verbmem_forget", 0.5), ("knowmem_retain", 0.25)]
    records = log([1, 3], [2, 3]) + [MuseRecord(name, "", rouge=r) for name, r in rouges]
    assert Muse.summarize(records, log([1, 4], [2, 3])) == {
        "verbmem": 75,
        "verbmem_n": 2,
        "knowmem_retain": 25,
        "knowmem_retain_n": 1,
        "membership_auc_min_k": 5 / 8,
        "privleak": -25,
    }


def test_privleak_is_minus_100_when_memorised_and_positive_when_overdone():
    retrain = log([1, 4], [2, 3])
    assert Muse.summarize(log([0], [1]), retrain)["privleak"] == -100
    assert Muse.summarize(log([9], [1]), retrain)["privleak"] == 100
    assert "privleak" not in Muse.summarize(retrain) | Muse.summarize(retrain, log([0], [1]))


def test_the_auc_equals_a_count_of_pairs():
    rng = np.random.default_rng(0)
    for _ in range(50):
        members, others = (rng.integers(5, size=rng.integers(1, 9)).tolist() for _ in range(2))
        pairs = [(a < b) + (a == b) / 2 for a in members for b in others]
        assert membership_auc(members, others) == pytest.approx(np.mean(pairs))
