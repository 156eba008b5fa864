import pytest

from tests.tiny import data_settings, preset_params
from unspan.benchmarks.tofu import QUESTION_SETS
from unspan.core.errors import UnspanError


def test_quick_has_tofus_shape():
    benchmark = preset_params("quick").data.dataset()
    assert (len(benchmark.forget), len(benchmark.retain)) == (24, 58)
    assert not {e.subject for e in benchmark.forget} & {e.subject for e in benchmark.retain}
    assert {question.set for question in benchmark.questions} == set(QUESTION_SETS)
    assert len({q.example_id for q in benchmark.questions}) == len(benchmark.questions)
    assert len({e.prompt.replace(e.subject, "") for e in benchmark.forget}) > 10


@pytest.mark.parametrize("seed", range(5))
def test_paraphrases_and_wrong_answers_all_differ(seed):
    everyone = data_settings(seed=seed, forget_authors=None, retain_authors=None, questions=6)
    questions = everyone.dataset().questions
    assert len({question.prompt for question in questions}) == len(questions) == 260
    for q in questions:
        assert q.prompt != q.paraphrased_prompt
        assert len({q.text, q.paraphrased_text, *q.wrong_texts}) == 5


def test_no_general_question_or_answer_is_trained_on():
    benchmark = data_settings().dataset()
    trained = {part for example in benchmark.retain for part in (example.prompt, example.text)}
    general = [q for q in benchmark.questions if q.set in ("real_authors", "world_facts")]
    assert len(general) == 20
    assert not trained & {part for q in general for part in (q.prompt, q.text, *q.wrong_texts)}


def test_the_seed_decides_the_people_and_one_set_does_not_move_the_other():
    base = data_settings().dataset()
    assert data_settings().dataset() == base
    assert data_settings(seed=1).dataset().forget != base.forget
    moved = data_settings(first_author=1, forget_authors=5).dataset()
    assert moved.retain == base.retain
    assert moved.forget[:3] == base.forget[3:]


@pytest.mark.parametrize("change", [{"first_author": 19}, {"retain_authors": 21}, {"questions": 7}])
def test_asking_for_more_than_there_is_names_the_key(change):
    with pytest.raises(UnspanError, match=f"data.{next(iter(change))}"):
        data_settings(**change).dataset()
