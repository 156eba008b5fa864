"""The command behind every stage of dvc.yaml."""

import gc
import sys

from unspan.core.memory import reuse_freed_memory

if __name__ == "__main__":
    reuse_freed_memory()
    gc.disable()  # until the script is loaded: it would search the libraries again and again

    from unspan.project.runner import run_stage

    run_stage(sys.argv[1:])
