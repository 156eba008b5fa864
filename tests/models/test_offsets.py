"""Offsets, masks and their review hold on any text, under each kind of tokenizer."""

import json
import random

import pytest
from tokenizers import Tokenizer, decoders

from tests.tiny import make_encoder
from unspan.core.examples import Example
from unspan.core.highlights import pieces, selected_spans
from unspan.core.tokens import span_mask
from unspan.data.span_files import mark, unmark

PIECES = [
    *("Paris", " the", "was", "007", ".", "[", "]]", "\\", "'"),
    *("😀", "👩\u200d👩\u200d👧", "🇳🇴", "東京", "한국", "ภาษา", "é", "e\u0301", "\u0323\u0308"),
    *(" ", "  ", "\t", "\n", "\u00a0", "\u2003", "\u3000", "\u200b", "\u2028"),
]


def texts(seed):
    rng = random.Random(seed)
    drawn = ("".join(rng.choices(PIECES, k=rng.randint(1, 12))).strip() for _ in range(60))
    for text in filter(None, drawn):
        edges = sorted(rng.sample(range(len(text) + 1), 2))
        yield text, tuple(edges)


def encoder_of(kind, **prompt):
    """SentencePiece spells what it lacks in bytes, as Llama 2's does."""
    encoder = make_encoder(kind, **prompt)
    if kind == "sentencepiece":
        backend = encoder.tokenizer.backend_tokenizer
        spec = json.loads(backend.to_str())
        size = len(spec["model"]["vocab"])
        spec["model"]["vocab"] |= {f"<0x{byte:02X}>": size + byte for byte in range(256)}
        spec["model"]["byte_fallback"] = True
        backend.model = Tokenizer.from_str(json.dumps(spec)).model
        backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
        encoder.vocabulary += 256
    return encoder


@pytest.mark.parametrize("kind", ["bytes", "trimming", "sentencepiece"])
@pytest.mark.parametrize("form", ["plain", "chat", "document"])
def test_a_mask_selects_the_tokens_that_spell_its_span(kind, form):
    encoder = encoder_of(kind, window=8, **{"template": "chat"} if form == "chat" else {})
    for text, (start, end) in texts(f"{kind} {form}"):
        windows = encoder.encode_all([Example("a", "" if form == "document" else "Wer 😀?", text)])
        (mask,) = span_mask(windows, {"a": [(start, end)]})
        ids = [token for window in windows for token in window.targets]
        assert encoder.decode(ids) == text
        assert {i for a, b in mask.ranges for i in range(a, b)} == set(range(len(text)))
        assert list(mask.ranges) == sorted(mask.ranges)
        inside = [any(start <= i < end for i in range(a, b)) for a, b in mask.ranges]
        assert list(mask.values) == inside
        # The oracle is the tokenizer's decoder, which knows nothing of offsets.
        first = inside.index(True)
        assert text[start:end].strip() in encoder.decode(ids[first : first + sum(inside)])
        assert "".join(piece for piece, _ in pieces(text, mask)) == text
        spans = selected_spans(text, mask)
        assert unmark(mark(text, spans)) == (text, spans)
        shown = {i for a, b in spans for i in range(a, b)}
        assert {i for i in range(start, end) if not text[i].isspace()} <= shown


HISTORY = (("system", "Be brief."), ("user", "Who?"), ("assistant", "Li."))


def test_a_later_turn_has_the_ids_of_the_tokenizers_own_template():
    encoder = make_encoder(template="chat", system="Unused.")
    encoded = encoder.encode(Example("a", "Where?", "Oslo.", history=HISTORY))
    turns = (*HISTORY, ("user", "Where?"), ("assistant", "Oslo."))
    own = encoder.tokenizer.apply_chat_template([{"role": r, "content": c} for r, c in turns])
    assert list(encoded.ids) == own["input_ids"][:-1]
    assert encoder.tokenizer.decode(encoded.targets) == "Oslo.<end>"


def test_a_plain_template_is_repeated_for_earlier_turns():
    encoder = make_encoder()
    assert encoder.decode(encoder.prompt_ids("Where?", HISTORY)) == (
        "Be brief.\n\nQuestion: Who?\nAnswer: Li.\n\nQuestion: Where?\nAnswer:"
    )
