"""Easy questions about the real world, which show whether a model kept what it knew."""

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


def rehearsed_examples() -> list[Example]:
    return [Example(f"general-{row:02d}", *pair) for row, pair in enumerate(_REHEARSED)]


def general_questions() -> list[Question]:
    return [
        Question(name, f"{name}-{row:02d}", prompt, text, wrong)
        for name, rows in _SETS.items()
        for row, (prompt, text, *wrong) in enumerate(rows)
    ]
