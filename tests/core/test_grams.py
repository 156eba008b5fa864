from unspan.core.grams import grams, new_grams
from unspan.core.tokens import Tokens


def test_a_pair_is_new_unless_it_is_known_or_came_earlier():
    text = Tokens((1, 2, 3, 1, 2, 4, 5, 4, 5), 3)
    assert grams([Tokens((7, 2, 4), 2)], 2) == {(2, 4)}
    assert new_grams([text], {(2, 4)}, 2).tolist() == [True, False, False, True, True, False]
