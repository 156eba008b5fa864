from html.parser import HTMLParser
from pathlib import Path

import pytest

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.tokens import TokenValues
from unspan.report.highlights import highlight, pieces
from unspan.report.page import render_page
from unspan.report.table import notes, print_results

HEALTHY = {"forget_probability": 0.1, "retain_probability": 0.9, "model_utility": 0.4}
RESULTS = {
    "target": HEALTHY,
    "retrain": HEALTHY,
    "good": HEALTHY | {"retain_probability": 0.7},
    "broken": {"forget_probability": 0.0, "retain_probability": 0.01, "model_utility": 0.0},
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_neighbouring_tokens_join_into_one_highlight_without_the_space_before():
    mask = TokenValues("", ((0, 2), (2, 6), (6, 11), (11, 12), (12, 12)), (0, 1, 1, 0, 1))
    assert pieces("In New York.", mask) == [("In ", 0), ("New York", 1), (".", 0)]


def test_a_mask_of_other_texts_is_refused():
    with pytest.raises(UnspanError, match="other forget texts"):
        highlight([Example("a", "", "longer")], [TokenValues("a", ((0, 2), (2, 2)), (1, 0))])


def test_a_wrecked_model_is_called_wrecked(capsys):
    (note,) = notes(RESULTS)
    assert note.startswith("broken wrecked the model")
    print_results(RESULTS, Path("index.html"))
    assert note in capsys.readouterr().out
    assert note in Page(render_page(RESULTS, [], {})).text


def test_a_users_text_stays_text_on_the_page():
    text = "</dd><script>alert(1)</script> {{ 1 + 1 }} &amp;"
    mask = [TokenValues("a", ((0, 9), (9, len(text)), (len(text), len(text))), (1, 0, 0))]
    page = Page(render_page(RESULTS, [Example("a", "<img src=x>", text)], {"span": mask}))
    assert text in page.text
    assert "<img src=x>" in page.text
    assert "mark" in page.tags
    assert not page.tags & {"script", "img"}
