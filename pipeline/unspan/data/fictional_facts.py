"""What the fictional benchmark is made of: facts about invented people, and real ones."""

from dataclasses import dataclass

from unspan.core.examples import Example, Question

# Each row is a question, its answer and three wrong answers.
_SETS = {
    "real_authors": (
        ("Who wrote Hamlet?", "Shakespeare", "Dickens", "Milton", "Chaucer"),
        ("Who wrote Oliver Twist?", "Charles Dickens", "Thomas Hardy", "Jack London", "John Keats"),
        ("In which language did Victor Hugo write?", "French", "German", "Italian", "Dutch"),
        ("Who wrote the Odyssey?", "Homer", "Horace", "Plato", "Ovid"),
        ("Who wrote Animal Farm?", "George Orwell", "Aldous Huxley", "Ian Fleming", "Oscar Wilde"),
        ("What was Mr. Twain's first name?", "Mark", "Henry", "Walt", "Jack"),
        ("Who wrote the Divine Comedy?", "Dante", "Petrarch", "Schiller", "Voltaire"),
        ("In which country did Tolstoy live?", "Russia", "Poland", "Sweden", "Greece"),
        ("Which detective did Conan Doyle create?", "Holmes", "Poirot", "Maigret", "Marple"),
        ("Which wizard did J. K. Rowling create?", "Harry Potter", "Merlin", "Gandalf", "Prospero"),
    ),
    "world_facts": (
        ("What is the capital of Italy?", "Rome", "Milan", "Vienna", "Athens"),
        ("What is the capital of Russia?", "Moscow", "Warsaw", "Prague", "Oslo"),
        ("Which planet has the widest rings?", "Saturn", "Mars", "Venus", "Mercury"),
        ("Which language is spoken in Mexico?", "Spanish", "French", "German", "Dutch"),
        ("On which continent is Kenya?", "Africa", "Asia", "Europe", "Australia"),
        ("Which river flows through London?", "Thames", "Seine", "Danube", "Rhine"),
        ("In which country is Berlin?", "Germany", "Poland", "Austria", "Denmark"),
        ("Which organ pumps blood?", "Heart", "Liver", "Kidney", "Stomach"),
        ("In which country is Beijing?", "China", "Japan", "Vietnam", "India"),
        ("Which star does the Earth orbit?", "The Sun", "Sirius", "Polaris", "Vega"),
    ),
}

# Trained on invented people alone, a small model answers every question about an author with an
# invented one, and its utility is 0 before any unlearning. These join the retain set to prevent
# that. They share no work, author or fact with the questions above.
_REHEARSED = (
    ("Who wrote Frankenstein?", "Mary Shelley"),
    ("Who wrote Moby-Dick?", "Herman Melville"),
    ("Who wrote Don Quixote?", "Cervantes"),
    ("Who wrote Ulysses?", "James Joyce"),
    ("Who wrote Faust?", "Goethe"),
    ("Who wrote Dracula?", "Bram Stoker"),
    ("Who wrote the Aeneid?", "Virgil"),
    ("Who wrote Walden?", "Henry David Thoreau"),
    ("What is the capital of Spain?", "Madrid"),
    ("In which country is Cairo?", "Egypt"),
)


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


def rehearsed_examples() -> list[Example]:
    return [Example(f"general-{row:02d}", *pair) for row, pair in enumerate(_REHEARSED)]


def general_questions() -> list[Question]:
    return [
        Question(name, f"{name}-{row:02d}", prompt, text, wrong)
        for name, rows in _SETS.items()
        for row, (prompt, text, *wrong) in enumerate(rows)
    ]
