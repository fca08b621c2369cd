"""The examples of the manual's pages."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parent.parent


def examples(page):
    """The Python blocks of a page, named from `docs/` without its suffix."""
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)


def run_examples(page, which=slice(None), **names):
    """The names that they leave behind."""
    for example in examples(page)[which]:
        exec(example, names)
    return names


def commands(page, program=("sarjax",)):
    """The words after the program's, of each of its shell examples on a page."""
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = [shlex.split(line, True) for line in "".join(blocks).replace("\\\n", "").splitlines()]
    return [words[len(program) :] for words in lines if words[: len(program)] == list(program)]
