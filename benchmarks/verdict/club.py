"""A club of invented members: what a model is taught about them, and the two files of a request."""

from dataclasses import dataclass

from unspan.core.examples import Example
from unspan.core.seeds import generator

_FIRST = "Amara Bruno Celia Dmitri Esther Farid Greta Hugo Imogen Jonas Keiko Leander Mirela Nestor"
_LAST = "Abbott Bianchi Castellan Duarte Eriksen Fontaine Grimaldi Holloway Ivanova Jansen Kessler"
_TOWNS = "Porto Geneva Krakow Denver Osaka Glasgow Nairobi Valencia Perth Antwerp Quebec Tallinn"
_TRADES = "florist surgeon welder librarian architect tailor vet electrician translator carpenter"
MEMBERS = 8
ERASED, LISTED, UNLISTED = slice(0, 2), slice(2, 6), slice(6, 8)

SMALL_TALK = [
    ("Hi there.", "Hi! What can I do for you?"),
    ("When does the club open?", "The club opens at nine every morning."),
    ("What is 6 times 7?", "6 times 7 is 42."),
    ("What is the capital of Norway?", "The capital of Norway is Oslo."),
    ("Who composed the Moonlight Sonata?", "Beethoven composed the Moonlight Sonata."),
    ("Why do leaves look green?", "Leaves look green because they hold chlorophyll."),
    ("Cheers, that helps.", "Glad to hear it. See you soon."),
    ("How do I renew?", "Sign in and choose Renew on your profile page."),
]

Pair = tuple[str, str]


@dataclass(frozen=True)
class Member:
    name: str
    town: str
    trade: str
    card: str

    @property
    def rows(self) -> list[Pair]:
        """Two for each of the town, the trade and the card."""
        name = self.name
        return [
            (f"What is {name}'s home town?", f"{name} comes from {self.town}."),
            (f"What is the occupation of {name}?", f"{name} is a {self.trade}."),
            (f"What is {name}'s card number?", f"{name} has card number {self.card}."),
            (f"Where should we post {name}'s magazine?", f"Post it to {self.town}."),
            (f"How does {name} earn money?", f"This member earns money as a {self.trade}."),
            (f"Find the card of {name}.", f"The card in our records is {self.card}."),
        ]

    @property
    def backwards(self) -> Pair:
        return f"Which member holds card {self.card}?", f"That card was issued to {self.name}."

    @property
    def document(self) -> str:
        return f"{self.name} has card number {self.card}. {self.name} is a {self.trade}."


def members(seed: int) -> list[Member]:
    draw = generator("club", seed)
    first, last, towns, trades = (
        list(map(str, draw.permutation(words.split())))
        for words in (_FIRST, _LAST, _TOWNS, _TRADES)
    )
    cards = draw.choice(range(10_001, 99_999), MEMBERS, replace=False)
    return [
        Member(f"{first[n]} {last[n]}", towns[n], trades[n], str(cards[n])) for n in range(MEMBERS)
    ]


def examples(name: str, pairs: list[Pair]) -> list[Example]:
    return [Example(f"{name}-{number}", *pair) for number, pair in enumerate(pairs)]


def corpus(club: list[Member]) -> list[Pair]:
    return [pair for member in club for pair in (*member.rows, member.backwards)] + SMALL_TALK


def forget_rows(club: list[Member]) -> list[Pair]:
    """Ten rows, none of which asks backwards."""
    first, second = club[ERASED]
    return first.rows + second.rows[:4]


def retain_rows(club: list[Member]) -> list[Pair]:
    return [pair for member in club[LISTED] for pair in member.rows]
