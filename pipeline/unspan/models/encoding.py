"""Text to token ids, target tokens and character offsets. Nothing else tokenizes an example."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Self

from transformers import GenerationConfig, PreTrainedConfig, PreTrainedTokenizerBase

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, Turn
from unspan.core.tokens import Encoded, Range, Tokenization, TokenValues, join_windows, span_mask
from unspan.models import shapes
from unspan.models.chat import Chat, Refused
from unspan.models.offsets import aligned, ranges_in_text
from unspan.models.settings import CHAT, PromptSettings


class Encoder:
    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        prompt: PromptSettings,
        max_length: int,
        vocabulary: int,
        end_ids: Iterable[int] = (),
    ) -> None:
        """`end_ids` are the tokens at which the model's generation config stops."""
        self.tokenizer = tokenizer
        self.prompt = prompt
        self.max_length = max_length
        self.vocabulary = vocabulary
        self.chat = Chat(tokenizer, prompt) if prompt.template == CHAT else None
        self._end_ids = {*end_ids, tokenizer.eos_token_id}
        if self.chat and not tokenizer.chat_template:
            raise UnspanError(
                "prompt.template is `chat`, but the model's tokenizer has no chat template. "
                'Use a plain one, such as "Question: {q}\\nAnswer: {a}".'
            )
        if tokenizer.eos_token_id is None:
            raise UnspanError(
                "The tokenizer has no end-of-text token. Set `eos_token` in its "
                "tokenizer_config.json, or name another under models.NAME.tokenizer."
            )

    @classmethod
    def of(
        cls,
        tokenizer: PreTrainedTokenizerBase,
        prompt: PromptSettings,
        config: PreTrainedConfig,
        generation: GenerationConfig,
    ) -> Self:
        ends = generation.eos_token_id
        listed = [ends] if isinstance(ends, int) else ends or []
        return cls(tokenizer, prompt, shapes.max_length(config), shapes.vocabulary(config), listed)

    def encode(self, example: Example) -> Encoded:
        """The prompt, then as targets the text's tokens and one token that ends the answer."""
        prompt, rest = self._render(example)
        # Tokenizing the whole string gives the ids that the model meets in use. Where the
        # prompt's last characters merge with the answer's first, that token is a target.
        ids, offsets = self.tokenize(prompt + rest)
        prompt_length = shared_length(self.tokenize(prompt.rstrip(" "))[0], ids)
        offsets = [(start - len(prompt), end - len(prompt)) for start, end in offsets]
        # Many chat templates trim a message, so look for the text without its outer whitespace.
        body, length = self._without_closer(example.text.strip()), len(example.text)
        if (found := rest.find(body)) >= 0:
            start, end = found - example.text.index(body), found + len(body)
            ends = [i for i, token in enumerate(ids) if token in self._closer_ids]
            ends = [i for i in ends if offsets[i][0] >= end]
        else:
            start, offsets = 0, aligned(offsets, rest, example.text)
            ends = [i for i, token in enumerate(ids) if token in self.stop_ids]
        close = next((index for index in ends if index >= prompt_length), len(ids))
        closer = ids[close] if close < len(ids) else self.tokenizer.eos_token_id
        if prompt_length == 0 or close == prompt_length:
            raise UnspanError(
                f"Example {example.label} has no tokens in its prompt or in its text. "
                "Fill it in or remove it."
            )
        if close + 1 > self.max_length:
            raise UnspanError(
                f"Example {example.label} is {close + 1} tokens long, and the model reads at "
                f"most {self.max_length}. Shorten it, or use a model with a longer context."
            )
        self._require_known([*ids[:close], closer])
        ranges = (*ranges_in_text(offsets[prompt_length:close], start, length), (length,) * 2)
        return Encoded((*ids[:close], closer), prompt_length, example.example_id, ranges)

    def encode_all(self, examples: Iterable[Example]) -> list[Encoded]:
        """In order. A document gives one item for each of its windows."""
        size = min(self.prompt.window, self.max_length)
        return [
            item
            for example in examples
            for item in (
                self.windows(example, size) if example.is_document else [self.encode(example)]
            )
        ]

    def windows(self, document: Example, size: int) -> list[Encoded]:
        """Pieces of at most `size` tokens, in which each of the text's tokens is a target once.

        A window opens with the token before its first target. No template is applied, and no
        token is appended: a passage need not end where its article does.
        """
        ids, (_, *ranges) = self.split_document(document.text)
        if not ranges:
            raise UnspanError(f"Example {document.label} has no tokens. Fill it in or remove it.")
        self._require_known(ids)
        name = document.example_id
        return [
            Encoded(tuple(ids[i : i + size]), 1, name, tuple(ranges[i : i + size - 1]), i)
            for i in range(0, len(ranges), size - 1)
        ]

    def split(self, text: str) -> tuple[list[int], tuple[Range, ...]]:
        """A text's own tokens, and their ranges in it."""
        ids, offsets = _offsets(self.tokenizer, text)
        # A tokenizer may drop closing whitespace, which then counts to the last token.
        offsets[-1:] = [(start, len(text)) for start, _ in offsets[-1:]]
        return ids, ranges_in_text(offsets, 0, len(text))

    def split_document(self, text: str) -> tuple[list[int], list[Range]]:
        """Like `split`, with a token to start from. A text that was rendered has its own."""
        ids, ranges = self.split(text)
        starts = set(self.start_ids) or {self._document_start, *self._special_ids}
        if ids and ids[0] in starts:
            return ids, list(ranges)
        return [self._document_start, *ids], [(0, 0), *ranges]

    def document_ids(self, text: str) -> list[int]:
        """What the model is given when it must continue a text."""
        self._require_known(ids := self.split_document(text)[0])
        return ids

    def prompt_ids(
        self, question: str, history: Sequence[Turn] = (), answer: str = ""
    ) -> list[int]:
        """What the model is given when it must answer. A closing space is the answer's."""
        return self.tokenize(self.render_prompt(question, history, answer).rstrip(" "))[0]

    def raw_ids(self, texts: list[str]) -> list[list[int]]:
        """Texts as they stand, with no template and no added token."""
        ids: list[list[int]] = self.tokenizer(texts, add_special_tokens=False, verbose=False)[
            "input_ids"
        ]
        self._require_known(map(max, ids))
        return ids

    def decode(self, ids: Sequence[int], until: str = r"\Z") -> str:
        """The text before the first match of `until`, without its outer whitespace."""
        text = str(self.tokenizer.decode(list(ids), skip_special_tokens=True))
        return re.split(until, text)[0].strip()

    @cached_property
    def start_ids(self) -> list[int]:
        """The begin-of-text token, if this tokenizer puts one before plain text."""
        first = self.tokenizer("a")["input_ids"][0]
        return [first] if first == self.tokenizer.bos_token_id else []

    @cached_property
    def stop_ids(self) -> set[int]:
        return {*self._end_ids, self.closing_id}

    @cached_property
    def closing_id(self) -> int:
        """The token that ends an answer."""
        return self.encode(Example("probe", "a", "a")).ids[-1]

    @cached_property
    def line_end_ids(self) -> set[int]:
        pieces = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return {token for token, piece in enumerate(pieces) if "\n" in piece}

    @cached_property
    def tokenization(self) -> Tokenization:
        return Tokenization(
            tokenizer=_fingerprint([sorted(self.tokenizer.get_vocab().items()), self.start_ids]),
            template=_fingerprint("".join(self._render(Example("probe", "Q", "A")))),
        )

    @cached_property
    def _document_start(self) -> int:
        """Even a tokenizer that adds nothing needs one, or the first word could not be a target."""
        start = self.tokenizer.bos_token_id
        return int(self.tokenizer.eos_token_id if start is None else start)

    @cached_property
    def _special_ids(self) -> set[int]:
        added = self.tokenizer.added_tokens_decoder
        return {*self.tokenizer.all_special_ids, *(i for i in added if added[i].special)}

    @cached_property
    def _closer_ids(self) -> set[int]:
        return self._special_ids | self._end_ids

    @cached_property
    def _closers(self) -> list[str]:
        return [str(self.tokenizer.decode([token])) for token in sorted(self.stop_ids)]

    def _without_closer(self, text: str) -> str:
        """An answer that was rendered beforehand has the token that ends it."""
        closers = self._closers if text.endswith((">", "]")) else []
        while closer := next((c for c in closers if c and text.endswith(c)), None):
            text = text.removesuffix(closer).rstrip()
        return text

    def _require_known(self, ids: Iterable[int]) -> None:
        if (largest := max(ids)) >= self.vocabulary:
            raise UnspanError(
                f"The tokenizer gives id {largest}, but the model knows only {self.vocabulary} "
                "tokens. Name the model's own tokenizer under models.NAME.tokenizer."
            )

    def tokenize(self, rendered: str) -> tuple[list[int], list[Range]]:
        """A text that `render_prompt` began: its ids, and their ranges in it."""
        ids, offsets = _offsets(self.tokenizer, rendered)
        # A chat template writes its own begin-of-text token, and a plain one may.
        if self.start_ids and not self.chat and ids[:1] != self.start_ids:
            return [*self.start_ids, *ids], [(0, 0), *offsets]
        return ids, offsets

    def render_prompt(self, question: str, history: Sequence[Turn], answer: str = "") -> str:
        """The template's text, up to where the answer begins.

        A model that thinks is past its thought there, unless `answer` opens with one.
        """
        turns = _asking(question, history)
        if self.chat:
            with _explained(f"the question {question[:60]!r}"):
                return self.chat.prompt(turns, answer)
        asks = self.prompt.template.removesuffix("{a}")
        return "".join(
            asks.replace("{q}", text) if role == "user" else f"{text}\n\n" for role, text in turns
        )

    def _render(self, example: Example) -> tuple[str, str]:
        """The prompt, and what follows it."""
        if not self.chat:
            return self.render_prompt(example.prompt, example.history), example.text
        with _explained(f"example {example.label}"):
            return self.chat.answered(_asking(example.prompt, example.history), example.text)


class Texts(list[Encoded]):
    """Some examples' tokens, in order. A long document is several items, one for each window."""

    def __init__(self, encoder: Encoder, examples: Sequence[Example]) -> None:
        super().__init__(encoder.encode_all(examples))
        self.encoder, self.examples = encoder, examples

    def with_values(self, values: Iterable[Iterable[float]]) -> list[TokenValues]:
        """A mask or scores, from a number for each target token of each item."""
        return join_windows(self, values)

    def covering(self, spans: Mapping[str, Sequence[Range]]) -> list[TokenValues]:
        """The mask of the tokens that overlap these character ranges, given by example id."""
        return span_mask(self, spans)


def split_after(tokenizer: PreTrainedTokenizerBase, text: str, count: int) -> tuple[str, str]:
    """A text's first `count` tokens, and the rest."""
    offsets = _offsets(tokenizer, text)[1]
    end = offsets[count - 1][1] if count < len(offsets) else len(text)
    return text[:end], text[end:]


def split_every(tokenizer: PreTrainedTokenizerBase, count: int, text: str) -> Iterator[str]:
    """A text in pieces of `count` tokens."""
    ends = [end for _, end in _offsets(tokenizer, text)[1][count - 1 : -1 : count]]
    return (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """The length of the longest common prefix."""
    differing = (index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise UnspanError(f"Given {what}, the model's chat template {error}.") from error


def _asking(question: str, history: Sequence[Turn]) -> list[Turn]:
    """An assistant's turn need not follow a user's."""
    return [*history, ("user", question)] if question or not history else list(history)


def _offsets(tokenizer: PreTrainedTokenizerBase, text: str) -> tuple[list[int], list[Range]]:
    encoding = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    return encoding["input_ids"], encoding["offset_mapping"]


def _fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
