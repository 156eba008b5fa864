import numpy as np
import pytest
import torch

from tests.masks.test_samplers import span_settings
from tests.tiny import make_model
from unspan.core.tokens import UNMATCHED, Tokens, TokenValues
from unspan.masks import span_prompt
from unspan.masks.samplers import Writer, match, sample_spans
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

TEXT = "New York is not York, said an\nold man in Kazakhstan. 東京都"


@pytest.mark.parametrize(
    ("written", "anchor", "expected"),
    [
        ("New York", (3, 8), (0, 8)),
        ("York", (3, 8), (4, 8)),
        ("York", (15, 20), (16, 20)),
        (' "new york". ', (0, 3), (0, 8)),
        ("an old man", (30, 33), (27, 37)),
        ("an", (41, 51), (27, 29)),
        ("東京", (53, 54), (53, 55)),
        ("(none)", (0, 3), None),
        ("Boston", (0, 3), UNMATCHED),
        ("Kaz", (41, 44), UNMATCHED),
        (".*", (0, 3), UNMATCHED),
        ("", (0, 3), UNMATCHED),
    ],
)
def test_a_written_span_is_matched_back_to_the_text(written, anchor, expected):
    assert match(written, TEXT, anchor) == expected


def test_lines_equal_plain_sampling_with_the_same_draws(family, encoder, monkeypatch):
    monkeypatch.setenv("UNSPAN_GENERATION_TOKENS", "1500")
    model, entries = make_model(family).double(), [" Ada\nTerm:", " She was born\nTerm:"]
    writer = Writer(model, encoder, span_settings(k=3, max_new_tokens=5, temperature=0.7))
    uniform, expected = np.random.default_rng(0).random((6, 5)), []
    for row, draws in enumerate(uniform):
        ids, line = writer.shots + encoder.raw_ids(entries)[row // 3], []
        for number in draws:
            chances = (model(torch.tensor([ids + line])).logits[0, -1] / 0.7).softmax(-1)
            line.append(int((chances.cumsum(0) < number).sum()))
            if line[-1] in encoder.stop_ids or "\n" in encoder.tokenizer.decode(line):
                break
        expected.append(encoder.decode(line).split("\n")[0])
    assert writer.write(entries, uniform) == expected
    assert len(set(expected)) == 6


def test_what_a_model_writes_becomes_a_span_or_counts_as_unmatched(encoder):
    """The model is taught to answer "Paris" to everything."""
    texts = ["In Paris.", "In Oslo."]
    lessons = []
    for text in texts:
        asked = f"{span_prompt.SHOTS} {text}\nWord: In\nTerm:"
        start, whole = encoder.raw_ids([asked, f"{asked} Paris\n"])
        lessons.append(Tokens(tuple(whole), len(start)))
    model = make_model(width=32)
    finetune(model, lessons, TrainingSettings(epochs=40, lr=2e-2), seed=0)
    scores = [
        TokenValues(t, ((0, 2), (2, len(t) - 1), (len(t) - 1, len(t))), (1, 0, 1)) for t in texts
    ]
    settings = span_settings(k=2, method="generate", temperature=0.1)
    assert sample_spans(model, encoder, texts, scores, settings, seed=0) == {
        "In Paris.": {0: [(3, 8)] * 2, 2: [None] * 2},
        "In Oslo.": {0: [UNMATCHED] * 2, 2: [None] * 2},
    }
