"""`unspan ask`."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unspan.commands.choices import chosen_run
from unspan.core.errors import UnspanError, printable
from unspan.core.files import require
from unspan.project import paths
from unspan.project.params import Params, load_params


def ask_models(questions: list[str], run: str | None, raw: bool) -> None:
    params = load_params()
    if not all(question.strip() for question in questions):
        raise UnspanError("A question is empty. Put it in quotes after `unspan ask`.")
    names = ["target", chosen_run(params, run)]
    for name in names:
        require(paths.checkpoint(name))
    answers = [_answers(params, name, questions, raw) for name in names]
    console = Console()
    for question, *row in zip(questions, *answers, strict=True):
        table = Table(expand=True)
        for name in names:
            table.add_column(name, ratio=1, overflow="fold")
        table.add_row(*(Text(printable(answer) or "(no answer)") for answer in row))
        console.print(Text(printable(question), "bold"), table)


def _answers(params: Params, name: str, questions: list[str], raw: bool) -> list[str]:
    from unspan.models.checkpoints import load_encoder, load_model
    from unspan.models.generation import greedy

    encoder = load_encoder(paths.checkpoint(name), params.prompt)
    prompts = list(map(encoder.document_ids if raw else encoder.prompt_ids, questions))
    limits = [min(params.evaluation.max_new_tokens, encoder.max_length - len(p)) for p in prompts]
    if min(limits) < 1:
        raise UnspanError(f"The model reads at most {encoder.max_length} tokens. Ask in fewer.")
    model = load_model(paths.checkpoint(name), params.evaluation.dtype)
    return list(map(encoder.decode, greedy(model, prompts, limits, encoder.stop_ids)))
