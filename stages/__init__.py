"""One script for each stage of dvc.yaml: read the inputs, call the library, write the outputs."""

import gc
import sys
from importlib.util import find_spec
from pathlib import Path

# DVC hashes this project's pipeline/, so that is the code which must run. An installed unspan may
# be another release, or, under `dvc exp run --queue`, the checkout that the experiment left.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "pipeline"))

if find_spec("transformers") is None:
    sys.exit(
        f"unspan: error: stages run with {sys.executable}, which lacks unspan's dependencies. "
        "Activate the environment that has them, for example with `source .venv/bin/activate`."
    )

if sys.argv[0] == "-m":  # a stage is about to start
    from unspan.core.memory import reuse_freed_memory

    reuse_freed_memory()
    gc.disable()  # until `run_stage`: it would search the libraries again and again as they load
