import numpy as np
import pytest

from tests.oracles import plain_losses
from tests.tiny import DATASET, make_encoder, make_model
from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens, TokenValues, overlaps
from unspan.core.words import find_words
from unspan.masks import span_prompt
from unspan.masks.samplers import Chooser, candidates, draw, sample_spans
from unspan.masks.votes import SamplerSettings, SpanSettings, find_anchors

TEXT = "She was born in Oslo, Norway."


def span_settings(k=10, **sampler):
    shared = {"anchors": "rank", "tau": 0.8, "weighting": "binary"}
    return SpanSettings(k=k, sampler=SamplerSettings(**sampler), **shared)


def test_words_keep_names_and_dates_whole_and_split_unspaced_scripts():
    text = "O'Brien met Yun-Hwa (05/11/1991) in 東京, at a cafe\u0301."
    assert [text[a:b] for a, b in find_words(text)] == [
        *("O'Brien", "met", "Yun-Hwa", "05/11/1991", "in", "東", "京", "at", "a", "cafe\u0301")
    ]


def test_candidates_are_the_runs_of_words_that_hold_the_anchor():
    spans = candidates(find_words(TEXT), 4, 4, reach=1)
    assert [TEXT[a:b] for a, b in spans] == ["in Oslo", "in Oslo, Norway", "Oslo", "Oslo, Norway"]
    assert len(candidates(find_words("w " * 30), 15, 15, reach=5)) == 36


def test_a_long_text_is_shown_in_a_window_that_holds_every_candidate():
    text = " ".join(f"w{index}" for index in range(400))
    words = find_words(text)
    for index in range(0, 400, 7):
        entry = span_prompt.entry(text, words, index, index, reach=5)
        assert len(entry.split()) < 90
        assert all(text[a:b] in entry for a, b in candidates(words, index, index, reach=5))


def test_one_pass_gives_each_candidate_its_probability_alone(family, encoder):
    model = make_model(family)
    proposer = Chooser(model, encoder, span_settings(words=1))
    proposals = proposer.propose(TEXT, [(3, 7), (17, 20)])
    for word, (spans, log_probabilities) in zip(("was", "Oslo"), proposals, strict=True):
        asked = f"{span_prompt.SHOTS} {TEXT}\nWord: {word}\nTerm:"
        terms = [TEXT[slice(*span)] if span else "(none)" for span in spans]
        start, *sequences = encoder.raw_ids([asked, *(f"{asked} {term}\n" for term in terms)])
        alone = [-plain_losses(model, Tokens(ids, len(start))).sum().item() for ids in sequences]
        assert terms[-1] == "(none)"
        assert log_probabilities.tolist() == pytest.approx(alone, rel=1e-4)


def test_an_anchor_outside_any_word_gives_no_span(encoder):
    proposals = Chooser(make_model(), encoder, span_settings()).propose(TEXT, [(20, 21), (29, 29)])
    assert [spans for spans, _ in proposals] == [[None], [None]]


def test_draws_follow_the_tempered_distribution():
    proposal = ([(0, 1), None], np.log([0.002, 0.001]))
    drawn = draw(proposal, 5000, 0.5, np.random.default_rng(0))
    assert drawn.count(None) / 5000 == pytest.approx(1 / 5, abs=0.02)


def test_spans_hold_their_anchor_and_depend_only_on_seed_and_example(encoder, forget, micro_batch):
    rng, model = np.random.default_rng(0), make_model()
    scores = [TokenValues(e.example_id, e.ranges, rng.normal(size=len(e.ranges))) for e in forget]
    texts = [example.text for example in DATASET.forget]
    settings = span_settings(temperature=30)
    spans = sample_spans(model, encoder, texts, scores, settings, seed=0)
    for row in scores:
        assert list(spans[row.example_id]) == find_anchors(row.values, "rank")
        for anchor, samples in spans[row.example_id].items():
            assert len(samples) == 10
            assert all(overlaps(span, row.ranges[anchor]) for span in samples if span)
    assert sample_spans(model, encoder, texts, scores, settings, seed=1) != spans
    micro_batch(100)
    assert sample_spans(model, encoder, texts[::-1], scores[::-1], settings, seed=0) == spans


def test_a_context_too_short_for_the_prompt_is_explained():
    with pytest.raises(UnspanError, match="span sampler's prompt takes"):
        Chooser(make_model(), make_encoder(max_length=64), span_settings())
