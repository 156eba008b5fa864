"""The benchmark that `data.source` names."""

from unspan.core.examples import Benchmark
from unspan.data.fictional import fictional_benchmark
from unspan.data.muse import muse_benchmark
from unspan.data.own import own_benchmark
from unspan.data.settings import DataSettings
from unspan.data.tofu import tofu_benchmark


def load_benchmark(settings: DataSettings) -> Benchmark:
    if settings.source == "files":
        return own_benchmark(settings)
    if settings.source == "muse":
        return muse_benchmark(settings)
    return tofu_benchmark(settings) if settings.source == "tofu" else fictional_benchmark(settings)
