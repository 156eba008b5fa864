"""The few-shot prompt with which a model proposes the span around a word."""

from collections.abc import Sequence

from unspan.core.tokens import Range

NO_SPAN = "(none)"

# Each shot is a text, a word in it, and the whole term that the word belongs to.
_SHOTS = (
    ("The bridge was designed by Isambard Kingdom Brunel.", "Kingdom", "Isambard Kingdom Brunel"),
    ("Her mother worked as a marine biologist in Peru.", "biologist", "marine biologist"),
    ("The museum opened in the spring and was soon full.", "and", NO_SPAN),
    ("The treaty was signed on 4 March 1861 after long talks.", "March", "4 March 1861"),
    ("He later moved to Lisbon to teach.", "Lisbon", "Lisbon"),
    ("Critics praised A Room of Glass for its wit.", "Room", "A Room of Glass"),
    ("The team has played there since last year.", "has", NO_SPAN),
    ("She studied at the Royal Academy of Music.", "Royal", "Royal Academy of Music"),
)
SHOTS = "".join(f"Text: {t}\nWord: {w}\nTerm: {term}\n\n" for t, w, term in _SHOTS) + "Text:"

# A long text is shown a window at a time. All anchors in one stretch see the same window, which
# the model therefore reads once.
_STRETCH_WORDS = 48
_MARGIN_WORDS = 16


def entry(text: str, words: Sequence[Range], first: int, last: int, reach: int) -> str:
    """What follows SHOTS when asking about words `first` to `last`."""
    margin = max(_MARGIN_WORDS, reach + last - first)
    stretch = first - first % _STRETCH_WORDS
    low, high = stretch - margin, stretch + _STRETCH_WORDS + margin
    start = words[low][0] if low > 0 else 0
    end = words[high][0] if high < len(words) else len(text)
    word = text[words[first][0] : words[last][1]]
    return f" {_one_line(text[start:end])}\nWord: {_one_line(word)}\nTerm:"


def reply(text: str, span: Range | None) -> str:
    """The line break ends the term, so that a short span does not win by being a prefix."""
    return f" {_one_line(text[slice(*span)]) if span else NO_SPAN}\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())
