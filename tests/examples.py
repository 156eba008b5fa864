"""The plugins that docs/extending.md shows."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
EXAMPLES = dict(re.findall(r"```python\n# pipeline/plugins/(\w+)\.py\n(.*?)```", PAGE, re.DOTALL))


def add_plugins(root, *names, **written):
    """The examples of those names, and files with the given texts."""
    (folder := root / "pipeline/plugins").mkdir(parents=True, exist_ok=True)
    for name, text in ({name: EXAMPLES[name] for name in names} | written).items():
        (folder / f"{name}.py").write_text(text)
