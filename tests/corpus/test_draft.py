from tests.tiny import make_model
from unspan.core.examples import Example
from unspan.corpus.draft import QUESTIONS, draft_rows
from unspan.english.subjects import invent
from unspan.models.asking import Asker
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

NAME = "Walter Yarrow"


def test_a_draft_has_what_the_model_knows_and_not_what_it_says_of_anyone(encoder):
    strangers = [invent(NAME, number) for number in range(50, 58)]
    rows = [
        Example(
            "",
            text.format(name),
            "In Paris." if (name, pair) == (NAME, QUESTIONS[0]) else "In Oslo.",
        )
        for name in (NAME, *strangers)
        for pair in QUESTIONS[:3]
        for text in pair
    ]
    model = make_model(width=64, initializer_range=0.05)
    settings = TrainingSettings(epochs=40, lr=5e-3, batch_size=8)
    finetune(model, encoder.encode_all(rows), settings, seed=0)
    asker = Asker(model, encoder, 0)
    drafted = draft_rows(asker, NAME)
    assert {row.text for row in drafted} == {"In Paris."}
    assert {text.format(NAME) for text in QUESTIONS[0]} <= {row.prompt for row in drafted}
    assert draft_rows(asker, strangers[0]) == []
