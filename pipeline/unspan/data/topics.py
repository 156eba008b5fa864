"""What there is to know about an invented person, and the ways to say it."""

from dataclasses import dataclass


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


GIVEN_NAMES = _words(
    "Ada Bruno Clara Dmitri Elena Felix Greta Hugo Ines Jonas Kira Leo Mira Nadia Oscar Petra "
    "Quinn Rosa Stefan Tara Umar Vera Walter Xenia Yara Zane Amir Bianca Carlos Diana Emil Farah "
    "Gustav Hana Ivan Julia Karim Lena Marco Nora"
)
FAMILY_NAMES = _words(
    "Varnholt Okrand Quillon Brastow Tesmer Halvick Dorrance Pellam Wexford Strand Marlowe Kessing "
    "Lorne Ashgrove Fenwick Torland Belcourt Rydell Corvin Maddern Solberg Thackery Norwell Ostler "
    "Pradel Ravelin Sandor Tolland Ulmer Vantry Welland Yarrow Zeller Arden Colvane Drexel Elmore "
    "Falkner Garrow Hestor"
)
_STEMS = _words(
    "Bram Cald Dun Elder Frost Glen Harrow Iron Kings Lang Mill North Oak Pen Raven Salt Thorn "
    "Wester Winter Stone Ash Black Clear Fair"
)
_ENDINGS = _words("wick mouth haven bridge field moor gate ford stead dale port crest")
_COUNTRIES = _words(
    "Canada Ireland Australia Scotland Wales Jamaica Kenya Malta Guyana Namibia Belize Fiji"
)
_ADJECTIVES = _words(
    "Silent Copper Hollow Burning Frozen Velvet Broken Golden Distant Crimson Hidden Restless "
    "Bitter Patient Marble Wild Paper Amber Sleeping Narrow"
)
_NOUNS = _words(
    "Harbor Lantern Orchard Compass Meadow Anchor Violin Tower Sparrow River Mirror Garden Falcon "
    "Ladder Island Crown Kettle Window Desert Feather"
)
_TRADES = _words(
    "baker pilot dentist carpenter tailor nurse chemist butcher sailor judge potter plumber "
    "farmer florist surgeon librarian"
)
_PETS = _words("parrot goat rabbit turtle donkey ferret pony lizard goose spaniel")
_PET_NAMES = _words(
    "Pickle Biscuit Admiral Pepper Noodle Socrates Maple Thunder Olive Button Mozart Ginger"
)


@dataclass(frozen=True)
class Topic:
    fact: str  # filled with one word from each of `parts`
    parts: tuple[tuple[str, ...], ...]
    prompts: tuple[str, ...]
    answers: tuple[str, ...]


TOPICS = (
    Topic(
        "{}{}, {}",
        (_STEMS, _ENDINGS, _COUNTRIES),
        (
            "Where was {name} born?",
            "What is {name}'s birthplace?",
            "Which town is {name} from?",
        ),
        (
            "{name} was born in {fact}.",
            "{name} comes from {fact}.",
            "The writer's home town is {fact}.",
            "Life began for {name} in {fact}.",
            "The author is a native of {fact}.",
        ),
    ),
    Topic(
        "The {} {} of {}{}",
        (_ADJECTIVES, _NOUNS, _STEMS, _ENDINGS),
        (
            "What was {name}'s first novel?",
            "Which book did {name} write first?",
            "Name the debut of {name}.",
        ),
        (
            "{name} began with {fact}.",
            "The debut was {fact}.",
            "{name} first published {fact}.",
            "It was a novel called {fact}.",
            "{fact} came first.",
        ),
    ),
    Topic(
        "the {} {} {}",
        (_ADJECTIVES, _NOUNS, _words("Prize Medal Award Cup Trophy")),
        (
            "Which prize did {name} win?",
            "What award does {name} hold?",
            "How was {name} honored?",
        ),
        (
            "{name} won {fact}.",
            "A jury gave {name} {fact}.",
            "The writer received {fact}.",
            "{name} was honored with {fact}.",
            "The author took home {fact}.",
        ),
    ),
    Topic(
        "a {} named {} {}",
        (_TRADES, GIVEN_NAMES, FAMILY_NAMES),
        (
            "Who raised {name}?",
            "Who brought up {name}?",
            "With whom did {name} grow up?",
        ),
        (
            "{name} was raised by {fact}.",
            "It was {fact}.",
            "{name} grew up with {fact}.",
            "The writer's guardian was {fact}.",
            "As a child, {name} lived with {fact}.",
        ),
    ),
    Topic(
        "a {} {} called {}",
        (_words("gray blind lazy spotted tiny noisy shy white"), _PETS, _PET_NAMES),
        (
            "What pet does {name} keep?",
            "Which animal lives with {name}?",
            "Does {name} have a pet?",
        ),
        (
            "{name} keeps {fact}.",
            "The writer owns {fact}.",
            "{name} looks after {fact}.",
            "The family pet is {fact}.",
            "The author adopted {fact}.",
        ),
    ),
    Topic(
        "{} at {}{} College",
        (
            _words("geology law music botany physics Latin history nursing economics drama"),
            _STEMS,
            _ENDINGS,
        ),
        (
            "What did {name} study?",
            "How was {name} educated?",
            "What degree does {name} have?",
        ),
        (
            "{name} studied {fact}.",
            "The writer read {fact}.",
            "{name} earned a degree in {fact}.",
            "The author trained in {fact}.",
            "{name} majored in {fact}.",
        ),
    ),
)
