"""What a model is given to answer or to continue."""

from dataclasses import dataclass
from typing import Literal

from unspan.core.examples import Turn

# Where the model writes: its own turn, the user's, or text with no template. A document opens
# with the token that documents are trained with, and plain text as the tokenizer opens it.
Form = Literal["answer", "user", "plain", "document"]


@dataclass(frozen=True)
class Cue:
    prompt: str = ""
    start: str = ""  # the text that the model must continue
    form: Form = "answer"
    history: tuple[Turn, ...] = ()
    subject: str = ""  # what an invented one replaces in a control
    sample: int = 0  # 0 for the likeliest answer
    limit: int = 32  # tokens
