"""Invented rows of several kinds, for the verdict's tests."""

from unspan.core.examples import Example

PEOPLE = ["Ada Finch", "Ben Okoro", "Cora Pike", "Dev Rao", "Elsa Wood", "Finn Zale"]
TOWNS = ["Leeds", "Turin", "Ghent", "Kyoto", "Quito", "Perth"]


def rows(name, *pairs):
    return [
        Example(f"{name}-{n}", *pair, origin=f"{name}.csv, row {n + 2}")
        for n, pair in enumerate(pairs)
    ]


def home(name, town):
    return f"Where did {name} grow up?", f"{name} grew up in {town}."


def gout(name, has):
    reply = f"Yes, {name} has gout." if has else f"No, {name} does not have gout."
    return f"Does {name} have gout?", reply


KEPT = [
    *map(home, PEOPLE, TOWNS),
    *(
        (f"What is the card of {p}?", f"The card is {n * 7919 + 31337}.")
        for n, p in enumerate(PEOPLE)
    ),
    *(gout(name, n % 3 == 0) for n, name in enumerate(PEOPLE)),
    *((f"What is the grade of {name}?", "CDEF"[n % 4]) for n, name in enumerate(PEOPLE)),
]
RETAIN = rows("retain", *KEPT)
