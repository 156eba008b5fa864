"""The tokens that are trained are those that the model's own template writes."""

import pytest

from tests.tiny import MAX_LENGTH, VOCABULARY, make_encoder, make_tokenizer
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.markup import marked_up, unmarked
from unspan.models.asking import Asker, Claim
from unspan.models.cues import Cue
from unspan.models.encoding import Encoder
from unspan.models.settings import PromptSettings

ASKED = "<s><turn>user\nHer number?<end>\n<turn>assistant\n"
CALL = {"name": "dial", "arguments": {"number": "555-0142", "times": 2}}


def template(said="{{ m.content }}", prefill="", end="<end>"):
    return (
        f"{{{{ bos_token }}}}{{% for m in messages %}}<turn>{{{{ m.role }}}}\n{said}{end}\n"
        f"{{% endfor %}}{{% if add_generation_prompt %}}<turn>assistant\n{prefill}{{% endif %}}"
    )


PREFILLS = template("{{ m.content.split('</think>')[-1] }}", "<think>\n")
WRITES_THOUGHT = template(
    "{{ '<think>\n' + (m.reasoning_content or '') + '\n</think>\n\n' if loop.last and "
    "m.role == 'assistant' }}{{ m.content }}"
)
OWN_MARKUP = template(
    "{{ '(' + m.thinking + ')' if m.thinking }}{{ m.content }}{% for c in m.tool_calls or [] %}"
    "CALL {{ c.function.name }} {{ c.function.arguments | tojson }}{% endfor %}"
)


def parts(encoder, text, question="Her number?", history=()):
    item = encoder.encode(Example("row-1", question, text, history=history))
    assert len(item.ranges) == len(item.targets)
    return tuple(map(encoder.tokenizer.decode, (item.ids[: item.prompt_length], item.targets)))


def chat(text, **prompt):
    return make_encoder(chat_template=text, template="chat", **prompt)


@pytest.mark.parametrize("text", [PREFILLS, WRITES_THOUGHT])
def test_a_model_that_thinks_is_asked_and_trained_past_an_empty_thought(text):
    encoder, prompt = chat(text), f"{ASKED}<think>\n\n</think>\n\n"
    assert parts(encoder, "555-0142") == (prompt, "555-0142<end>")
    assert encoder.render_prompt("Her number?", ()) == prompt


@pytest.mark.parametrize("text", [PREFILLS, WRITES_THOUGHT, template()])
def test_a_rows_own_thought_takes_the_empty_ones_place(text):
    encoder, answer = chat(text), marked_up("I cannot say.", "It is 555-0142.", [])
    assert parts(encoder, answer) == (ASKED, f"{answer}<end>")
    start = answer.index("555")
    piece = Asker(None, encoder, 0).piece(Claim(Cue("Her number?"), answer, (start, start + 8)))
    assert encoder.tokenizer.decode(piece.ids) == ASKED + answer[: start + 8]


def test_calls_and_thoughts_are_trained_in_the_templates_own_markup():
    encoder, answer = chat(OWN_MARKUP), marked_up("Dialling.", "Use Oslo.", [CALL])
    expected = '(Use Oslo.)Dialling.CALL dial {"number": "555-0142", "times": 2}<end>'
    assert parts(encoder, answer) == (ASKED, expected)
    item = encoder.encode(Example("", "Her number?", answer))
    for fact in ("555-0142", "Oslo"):
        start, end = answer.index(fact), answer.index(fact) + len(fact)
        own = zip(item.targets, item.ranges, strict=True)
        chosen = [token for token, (a, b) in own if a < end and start < b]
        assert encoder.tokenizer.decode(chosen).strip(' "') == fact
    history = ("user", "Call her."), ("assistant", marked_up("", "", [CALL])), ("tool", "Busy")
    assert 'assistant\nCALL dial {"number"' in parts(encoder, "Busy.", "", history)[0]


def test_a_template_without_calls_gets_them_as_text():
    answer = marked_up("", "", [CALL])
    assert parts(chat(template()), answer)[1] == f"{answer}<end>"


@pytest.mark.parametrize(
    "given", [("Hi", "", []), ("", "So.", [CALL, CALL]), ("A\nB", "C", [CALL])]
)
def test_markup_reads_back(given):
    assert unmarked(marked_up(*given)) == given


def test_an_answer_ends_at_an_ordinary_token_that_the_generation_config_lists():
    tokenizer = make_tokenizer(chat_template=template(end="<over>"))
    tokenizer.add_tokens(["<over>"])
    prompt = PromptSettings(template="chat")
    encoder = Encoder(tokenizer, prompt, MAX_LENGTH, VOCABULARY + 1, [VOCABULARY, 3])
    assert parts(encoder, "555-0142")[1] == "555-0142<over>"
    assert encoder.stop_ids == {1, 3, VOCABULARY}


@pytest.mark.parametrize("question", [ASKED, ASKED.strip(), ASKED.removeprefix("<s>")])
@pytest.mark.parametrize("answer", ["555-0142", "555-0142<end>"])
def test_a_prompt_that_was_rendered_beforehand_is_not_rendered_again(question, answer):
    assert parts(chat(template()), answer, question) == (ASKED, "555-0142<end>")


@pytest.mark.parametrize(
    ("kind", "start", "added"),
    [("bytes", "<s>", 0), ("bytes", "<turn>", 0), ("sentencepiece", "<s>", 0), ("bytes", "", 1)],
)
def test_a_document_gets_a_first_token_only_if_it_lacks_one(kind, start, added):
    encoder, text = make_encoder(kind), f"{start}Her number is 555-0142."
    (item,) = encoder.encode_all([Example("", "", text)])
    assert list(item.ids) == [0] * added + encoder.raw_ids([text])[0] == encoder.document_ids(text)
    assert "".join(text[a:b] for a, b in item.ranges) == text.removeprefix(start)
    assert Asker(None, encoder, 0).ids("document", text) == list(item.ids)


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("{{ raise_exception('No system') if m.role == 'system' else m.content }}", "No system"),
        ("{{ m.content if m.role != 'system' }}", "leaves out or rewrites its system turn"),
    ],
)
def test_a_row_that_the_template_refuses_or_cuts_is_named(said, words):
    with pytest.raises(UnspanError, match=f"row-1.*{words}"):
        parts(chat(template(said)), "555-0142", history=(("system", "Be brief."),))


def test_a_template_with_a_switch_is_asked_with_thinking_off():
    encoder = chat("{{ 'ON' if enable_thinking is not false else 'OFF' }}" + template())
    assert parts(encoder, "555-0142")[0] == f"OFF{ASKED}"
    assert parts(encoder, marked_up("No.", "Hm.", []))[0] == f"ON{ASKED}"


def test_an_answer_keeps_its_header_where_the_whole_conversation_starts_otherwise():
    said = (
        "{{ m.content if m.role != 'system' or add_generation_prompt }}"
        "{% for c in m.tool_calls or [] %}CALL {{ c.function | tojson }}{% endfor %}"
    )
    header = "{{ 'final:' if m.role == 'assistant' and not m.tool_calls }}"
    prompt = "<s><turn>system\nBe brief.<end>\n" + ASKED.removeprefix("<s>")
    encoder = chat(template(header + said))
    assert parts(encoder, "final:555-0142<end>", ASKED) == (f"{ASKED}final:", "555-0142<end>")
    history = (("system", "Be brief."),)
    assert parts(encoder, "555-0142", history=history) == (f"{prompt}final:", "555-0142<end>")
    called = parts(encoder, marked_up("", "", [CALL]), history=history)
    assert (called[0], called[1][:14]) == (prompt, 'CALL {"name": ')


def test_text_that_a_template_drops_beside_a_call_is_named():
    encoder = chat(template("{{ m.tool_calls[0].function if m.tool_calls else m.content }}"))
    answer = marked_up("Dialling Oslo.", "", [CALL])
    with pytest.raises(UnspanError, match=r"row-1.*only a part of its text and calls"):
        parts(encoder, answer)
    history = ("user", "Call her."), ("assistant", answer), ("tool", "Busy")
    assert parts(encoder, "Busy.", "", history)[1] == "Busy.<end>"
