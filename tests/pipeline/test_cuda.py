import pytest
import torch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


def test_the_dag_on_cuda_agrees_with_the_cpu_and_trains_in_bf16(project):
    on_cpu = project.metrics
    bf16 = {"selector": "span", "retain": "kl", "compute_dtype": "bfloat16"}
    project.set({"runs.bf16": bf16})
    project.repro("--force", UNSPAN_DEVICE="cuda")
    probability = {name: row["forget_probability"] for name, row in project.metrics.items()}
    for name in ("target", "retrain", "npo"):
        assert probability[name] == pytest.approx(on_cpu[name]["forget_probability"], rel=0.05)
    assert max(probability["span_npo"], probability["bf16"]) < probability["target"]
