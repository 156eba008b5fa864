from contextlib import chdir

import pytest

from tests.pipeline.in_process import run_stage
from unspan.commands import check_gpu
from unspan.core.errors import UnspanError
from unspan.masks.influence.scores import token_scores


def test_the_check_names_the_one_stage_that_a_device_gets_wrong(tmp_path, monkeypatch, capsys):
    def slightly_off(*arguments):
        return [[1.01 * score for score in row] for row in token_scores(*arguments)]

    def run(stage, **variables):
        with chdir(stage.root), monkeypatch.context() as patched:
            for name, value in variables.items():
                patched.setenv(name, value)
            if "UNSPAN_DEVICE" not in variables:
                patched.setattr("unspan.masks.influence.scores.token_scores", slightly_off)
            run_stage(stage)

    monkeypatch.setattr(check_gpu, "run", run)
    fewer = {"finetune.epochs": 1, "evaluation.other_rows": 3, "evaluation.max_new_tokens": 4}
    monkeypatch.setattr(check_gpu, "SMALL", check_gpu.SMALL | fewer)
    with pytest.raises(UnspanError, match=r"On \w+, scores@influence \(fp32\) gave other results"):
        check_gpu.check_gpu(["agreement"], tmp_path)
    assert capsys.readouterr().out.count("differs by") == 13 + 5 + 9
    assert not list(tmp_path.iterdir())
