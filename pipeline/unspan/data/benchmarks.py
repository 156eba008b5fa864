"""The benchmark that `data.source` names."""

from unspan.core.examples import Benchmark
from unspan.data.fictional import fictional_benchmark
from unspan.data.settings import DataSettings
from unspan.data.tofu import tofu_benchmark


def load_benchmark(settings: DataSettings) -> Benchmark:
    return {"fictional": fictional_benchmark, "tofu": tofu_benchmark}[settings.source](settings)
