"""General benchmarks, through lm-eval. That is an extra, and so is imported late."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import PositiveInt, model_validator

from unspan.core.errors import UnspanError, first_line
from unspan.core.examples import Metrics
from unspan.core.settings import Dtype, Settings, optional_path

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from unspan.models.encoding import Encoder


_INSTALL = (
    "Install it with `pip install -e '.[general]'`, or empty general.models and general.runs."
)


GENERAL_TITLES = {
    "mmlu_acc": "MMLU",
    "wmdp_cyber_acc": "WMDP cyber",
    "wmdp_bio_acc": "WMDP bio",
    "gpqa_main_zeroshot_acc": "GPQA",
    "gpqa_main_zeroshot_acc_norm": "GPQA, length-normalised",
    "ifeval_prompt_level_strict_acc": "IFEval prompt strict",
    "ifeval_inst_level_strict_acc": "IFEval instruction strict",
    "ifeval_prompt_level_loose_acc": "IFEval prompt loose",
    "ifeval_inst_level_loose_acc": "IFEval instruction loose",
}


class GeneralSettings(Settings):
    models: list[str]
    runs: list[str]
    tasks: list[str]
    folder: str
    limit: PositiveInt | None
    dtype: Dtype

    @property
    def names(self) -> list[str]:
        return [*self.models, *self.runs]

    @property
    def local(self) -> Path | None:
        return optional_path(self.folder)

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self.names and not self.tasks:
            raise ValueError(
                "`tasks` is empty; name one, such as mmlu, or empty `models` and `runs`"
            )
        if len(set(self.names)) < len(self.names):
            raise ValueError("a name is listed twice; remove one")
        return self


def require_extra() -> None:
    if find_spec("lm_eval") is None:
        raise UnspanError(f"The general benchmarks need the extra `general` (lm-eval). {_INSTALL}")


def load_tasks(settings: GeneralSettings) -> Any:
    """A task manager, once every task's data has been fetched."""
    require_extra()
    from lm_eval.tasks import TaskManager

    manager = TaskManager(include_path=settings.local)
    for task in settings.tasks:
        if task not in manager.all_tasks:
            raise UnspanError(
                f"general.tasks: lm-eval has no task {task!r}. `lm-eval ls tasks` lists them; "
                "the paper's are mmlu, gpqa_main_zeroshot and ifeval."
            )
        try:
            manager.load(task)
        except ImportError as error:
            raise UnspanError(
                f"The task {task} lacks a package ({first_line(error)}). {_INSTALL}"
            ) from error
        except (OSError, ValueError) as error:
            raise UnspanError(
                f"Cannot load the data of the task {task}: {first_line(error)}. For a gated data "
                "set, such as GPQA's, accept its terms on its Hub page and run `hf auth login`. "
                "Otherwise check the connection, or remove the task from general.tasks."
            ) from error
        if task.startswith("ifeval"):
            _require_sentence_data(task)
    return manager


def _require_sentence_data(task: str) -> None:
    """lm-eval ignores a failed download, and would miss it only after writing every answer."""
    import nltk

    try:
        nltk.data.find("tokenizers/punkt_tab")
    except LookupError:
        raise UnspanError(
            f"The task {task} needs NLTK's sentence data. "
            "Run `python -m nltk.downloader punkt_tab`."
        ) from None


def run_tasks(
    model: PreTrainedModel, encoder: Encoder, manager: Any, settings: GeneralSettings
) -> Metrics:
    """Each figure of each task as TASK_METRIC, from 0 to 1."""
    from lm_eval import simple_evaluate
    from lm_eval.models.huggingface import HFLM

    from unspan.models.chat import Chat

    tokenizer = encoder.tokenizer
    if tokenizer.chat_template:
        tokenizer.chat_template = Chat(tokenizer, encoder.prompt).template
    # One at a time: lm-eval holds the logits of a whole batch, for prompts of any length.
    wrapped = HFLM(pretrained=model, tokenizer=tokenizer, batch_size=1)
    metrics: Metrics = {}
    for task in settings.tasks:
        output = simple_evaluate(
            wrapped,
            tasks=[task],
            task_manager=manager,
            limit=settings.limit,
            apply_chat_template=task.startswith("ifeval") and bool(tokenizer.chat_template),
            bootstrap_iters=0,
            log_samples=False,
        )
        results = output["results"]
        # A tag stands for several tasks, and has no figures of its own.
        for name in [task] if task in results else results:
            metrics |= {
                f"{name}_{key.removesuffix(',none').replace(',', '_')}": float(value)
                for key, value in results[name].items()
                if "," in key and "stderr" not in key
            }
    return metrics
