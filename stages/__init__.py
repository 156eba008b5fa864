"""One script for each stage of dvc.yaml: read the inputs, call the library, write the outputs.

`python -m stages SCRIPT KEY` calls a script's `main`. Several processes can share the work of a
script that sets `SHARED`.
"""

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
