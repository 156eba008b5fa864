"""The spans in a file of labels that are about the forget texts."""

from pathlib import Path

from unspan.core.artifacts import read_examples, write_labels
from unspan.data.span_files import read_label_file
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.user_paths import check_file


def main(params: Params, name: str) -> None:
    file, forget = Path(params.labels[name].file), read_examples(paths.FORGET)
    check_file(f"labels.{name}.file", file)
    labels, others = read_label_file(file, forget, params.labels[name].encoding, f"labels.{name}.")
    write_labels(paths.labels(name), labels)
    print(
        f"{len(labels)} of {len(forget)} texts are labelled. {others} rows are about other texts."
    )
