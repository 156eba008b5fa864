"""`unspan init` for a user's own model: the params, and the files in data/input."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from unspan.benchmarks.earlier import Earlier, write_earlier
from unspan.benchmarks.own_files import OwnFiles, as_dataset
from unspan.commands.check import check_lengths, require_consistent
from unspan.commands.init_after import follow
from unspan.commands.init_subject import cleaned_names, search_corpus, show_found
from unspan.core.errors import UnspanError, printable
from unspan.core.examples import Example, numbered
from unspan.core.files import write_text
from unspan.core.settings import faults_explained
from unspan.corpus.earlier_people import EarlierPeople
from unspan.corpus.found import Found
from unspan.corpus.people import IsCommon, ordinary_words
from unspan.corpus.rows import KEY, Row
from unspan.corpus.search import RETAIN_ROWS
from unspan.data.duplicates import describe
from unspan.data.files import text_files
from unspan.data.user_rows import InputSettings, as_json_lines, read_input
from unspan.models.folders import local_folders
from unspan.models.settings import PromptSettings
from unspan.project import paths
from unspan.project.edits import Draft
from unspan.project.git_dvc import dvc
from unspan.project.params import Params
from unspan.project.presets import OWN_FILES, fitted_training, preset_text
from unspan.project.request_id import write_request_id

# torch and transformers take seconds to import, which a mistake in a file need not wait for.
if TYPE_CHECKING:
    from unspan.models.encoding import Encoder
    from unspan.models.sources import Source

HUB_PREFIX = "hf://datasets/"
EARLIER = "earlier.json"


@dataclass(frozen=True)
class Options:
    """Those of the command."""

    model: str | None = None
    forget: str | None = None
    retain: str | None = None
    settings: Sequence[str] = ()
    corpus: str | None = None
    subjects: Sequence[str] = ()
    after: Path | None = None
    retain_rows: int | None = None
    base: str | None = None

    def __post_init__(self) -> None:
        rules = {
            "Name the model with --model, or the earlier request with --after.": not (
                self.model or self.after
            ),
            "Say what must go: either --subject NAME, or --forget FILE.": bool(self.forget)
            == bool(self.subjects),
            "--corpus gives the forget and the retain rows. Leave out --forget and --retain, and "
            "name the person with --subject.": self.corpus and (self.forget or self.retain),
            "--retain-rows is for --corpus.": self.retain_rows is not None and not self.corpus,
        }
        for remedy, is_broken in rules.items():
            if is_broken:
                raise UnspanError(remedy)


class SetUp:
    def __init__(self, root: Path, options: Options) -> None:
        self.root, self.options, self.draft = root, options, Draft(preset_text(OWN_FILES))
        self.earlier = Earlier()
        self.copies: dict[str, Path] = {}  # the user's files
        self.written: dict[str, Sequence[Example]] = {}  # the files that are made here
        of_corpus = [s for s in options.settings if options.corpus and s.startswith(f"{KEY}.")]
        self.corpus_settings = of_corpus
        self.assignments = [s for s in options.settings if s not in of_corpus]

    def run(self) -> None:
        options = self.options
        if options.after:
            self.earlier = follow(self.root, options.after, options.model, self.draft)
            self.draft.set("data.earlier", EARLIER)
        else:
            self._name_model(str(options.model))
        if options.base:
            self.draft.set("models.target.base", options.base)
        self._name_files()
        self._make_folders_absolute()
        data = self._params().data
        if not isinstance(data, OwnFiles) or data.local != paths.INPUT:
            raise UnspanError("init chooses data.source and data.folder itself. Do not set them.")
        forget = self._read("forget", data.forget) if options.forget else []
        retain = self._read("retain", data.retain) if options.retain and data.retain else []
        if options.subjects:
            found = self._find(cleaned_names(options.subjects))
            forget = self._write("forget", found.forget)
            retain = self._write("retain", found.retain) if options.corpus else retain
            self._write("doubtful", found.doubtful)
        if options.retain and options.after:
            retain = self._without_erased(retain)
        dataset = as_dataset(forget, retain, data.held_out)
        print(*describe(dataset), sep="\n")
        try:
            require_consistent(dataset)
        except UnspanError as fault:  # the files can still be mended in the project
            print(f"Warning: {printable(str(fault))}")
        self._fit_to_model(forget, retain)
        self._store()

    def _params(self) -> Params:
        for assignment in self.assignments:
            self.draft.assign(assignment)
        return self.draft.validated()

    def _name_model(self, model: str) -> None:
        if Path(model).is_dir():
            self.draft.set("models.target.hub", None)
            self.draft.set("models.target.folder", str(Path(model).resolve()))
        elif Path(model).exists() or model.startswith(("/", ".", "~")):
            raise UnspanError(f"--model is {model}, which is not a folder. Name one, or a Hub id.")
        else:
            self.draft.set("models.target.hub", model)

    def _make_folders_absolute(self) -> None:
        """The stages run in the project, and not where the user stands."""
        target = self._params().models["target"]
        for key, folder in local_folders(target).items():
            if not folder.is_absolute():
                self.assignments.append(f"models.target.{key}={json.dumps(str(folder.resolve()))}")

    def _name_files(self) -> None:
        for name, given in (("forget", self.options.forget), ("retain", self.options.retain)):
            source = None
            if given and given.startswith(HUB_PREFIX):
                source = {"hub": given.removeprefix(HUB_PREFIX)}
            elif given:
                # Git tracks params.yaml, and a file's own name may say whom it is about.
                self.copies[name] = path = Path(given)
                source = {"file": name + ("" if path.is_dir() else path.suffix.lower())}
            elif name == "forget" or self.options.corpus:
                source = {"file": f"{name}.jsonl"}
            self.draft.set(f"data.{name}", source)

    def _read(self, name: str, settings: InputSettings) -> list[Example]:
        """From where the user keeps it, so that a message names the file that they know."""
        path = self.copies.get(name)
        original = settings.model_copy(update={"file": str(path)}) if path else settings
        return read_input(name, original, Path())

    def _write(self, name: str, rows: Sequence[Example]) -> list[Example]:
        """In the place of any file of the user's."""
        self.copies.pop(name, None)
        self.assignments = [s for s in self.assignments if not s.startswith(f"data.{name}.")]
        if rows:
            self.written[name] = rows
        if name in ("forget", "retain"):
            self.draft.set(f"data.{name}", {"file": f"{name}.jsonl"} if rows else None)
        return numbered(name, rows)

    def _find(self, subjects: Sequence[str]) -> Found:
        options = self.options
        if options.corpus:
            count = RETAIN_ROWS if options.retain_rows is None else options.retain_rows
            corpus, erased = self._corpus(options.corpus), self.earlier.erased
            found = search_corpus(corpus, subjects, self._is_common, erased, count)
            is_whole, fitting = len(found.retain) < count, list(filter(self._fits, found.retain))
            # Somebody who is in no retain row would be taken for a stranger.
            self.draft.set("runs.unspan.strangers", is_whole and fitting == found.retain)
            found.retain = fitting
        else:
            found = Found(self._drafted(subjects))
        show_found(found)
        return found

    def _corpus(self, given: str) -> InputSettings:
        draft = Draft("data: {corpus: {hub: unused}}")
        for assignment in self.corpus_settings:
            draft.assign(assignment)
        with faults_explained(f"{KEY}: "):
            settings = InputSettings.model_validate(draft.blocks["data"]["corpus"])
        if given.startswith(HUB_PREFIX):
            return settings.model_copy(update={"hub": given.removeprefix(HUB_PREFIX)})
        return settings.model_copy(update={"hub": None, "file": given})

    def _drafted(self, subjects: Sequence[str]) -> list[Example]:
        from unspan.corpus.draft import draft_rows
        from unspan.models.asking import Asker
        from unspan.models.products import fast_products
        from unspan.models.sources import load_weights

        rows, params = [], self._params()
        with fast_products():
            model = load_weights(self._source, params.evaluation.dtype)
            for subject in subjects:
                if not (own := draft_rows(Asker(model, self._encoder, params.seed), subject)):
                    raise UnspanError(
                        f"The model said nothing about {subject!r} that it does not say of "
                        "invented people. Check the spelling. It may still know the person, so "
                        "give its training data as --corpus if you can."
                    )
                rows += [replace(row, origin="the model's answer") for row in own]
        return rows

    def _without_erased(self, rows: Sequence[Example]) -> list[Example]:
        people = EarlierPeople(self.earlier.erased, self._is_common)
        placed = [Row.of("", [row]) for row in rows]
        for row in placed:
            people.learn(row)
        kept = [row.examples[0] for row in placed if not people.are_in(row)]
        if len(kept) == len(rows):
            return kept
        print(f"Left out {len(rows) - len(kept)} retain rows about people who were erased earlier.")
        return self._write("retain", [replace(row, origin=None) for row in kept])

    @cached_property
    def _source(self) -> "Source":
        from unspan.models.pinning import locate, named_base

        target = self._params().models["target"]
        if target.local == paths.EARLIER_MODEL:
            target = target.model_copy(update={"folder": str(self.root / target.folder)})
        named_base("target", target, source := locate("target", target))
        return source

    @cached_property
    def _encoder(self) -> "Encoder":
        from unspan.models.checkpoints import source_encoder

        target, plain = self._params().models["target"], PromptSettings()
        has_template = source_encoder(self._source, target, plain).tokenizer.chat_template
        if not has_template and not self.options.after:
            self.draft.set("prompt.template", DoubleQuotedScalarString(plain.template))
        return source_encoder(self._source, target, self._params().prompt)

    @cached_property
    def _is_common(self) -> IsCommon:
        return ordinary_words(lambda text: self._encoder.split(text)[0])

    def _fits(self, row: Example) -> bool:
        try:
            return bool(check_lengths(self._encoder, [row]))
        except UnspanError:
            return False

    def _fit_to_model(self, forget: list[Example], retain: list[Example]) -> None:
        from unspan.models.shapes import width
        from unspan.models.sources import load_config

        check_lengths(self._encoder, forget + retain)
        config, texts = load_config(self._source), self._encoder.encode_all(forget)
        for key, value in fitted_training(width(config), len(texts)).items():
            self.draft.set(f"unlearn.{key}", value)
        self.draft.set("audits.settings.relearning.lr", self._params().unlearn.lr)
        template = self._params().prompt.template
        print(f"The prompt template is {template!r}. It should be the one that the model learned.")

    def _store(self) -> None:
        folder, data = self.root / paths.INPUT, self._params().data
        (self.root / paths.PARAMS).write_text(self.draft.text, encoding="utf-8")
        write_request_id(self.root)
        for name, path in self.copies.items():
            _copy(path, folder / getattr(data, name).file)
        for name, rows in self.written.items():
            write_text(folder / f"{name}.jsonl", as_json_lines(rows))
        if self.earlier.requests:
            write_earlier(folder / EARLIER, self.earlier)
        added = (path for path in (paths.INPUT, paths.EARLIER_MODEL) if (self.root / path).exists())
        dvc(self.root, "add", *map(str, added))


def _copy(source: Path, destination: Path) -> None:
    for file in text_files(source) if source.is_dir() else [source]:
        copy = destination / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
