"""The Python examples of the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)


def run_examples(page, which=slice(None), **names):
    """The names that they leave behind."""
    for example in examples(page)[which]:
        exec(example, names)
    return names
