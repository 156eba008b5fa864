"""SmolLM2, written as a release is, under llama.cpp."""

import shutil

import pytest

from benchmarks.llama_cpp import all_answers
from unspan.models.checkpoints import save_pretrained
from unspan.models.sources import Source, load_tokenizer, load_weights, stored_dtype

SOURCE = Source("HuggingFaceTB/SmolLM2-135M-Instruct")
CAPITALS = {"France": "Paris", "Japan": "Tokyo"}


@pytest.mark.slow
def test_a_release_converts_to_gguf_and_answers_alike_also_at_four_bits(tmp_path):
    assert shutil.which("llama-quantize"), "This test needs llama.cpp on the PATH."
    folder = tmp_path / "release"
    save_pretrained(folder, load_weights(SOURCE), load_tokenizer(SOURCE), stored_dtype(SOURCE))
    assert (folder / "model.safetensors").stat().st_size == pytest.approx(269e6, rel=0.01)
    questions = [f"What is the capital of {country}?" for country in CAPITALS]
    expected = [f"The capital of {country} is {city}" for country, city in CAPITALS.items()]
    for said in all_answers(folder, questions, tmp_path).values():
        assert [text[: len(start)] for text, start in zip(said, expected, strict=True)] == expected
