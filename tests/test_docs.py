"""The public names exist, the docs' links lead somewhere, and the simulator's examples run."""

import re
from pathlib import Path

import numpy as np
import pytest

import sarjax

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("sarjax/weights/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_public_name_exists():
    assert all(getattr(sarjax, name) is not None for name in sarjax.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_simulators_examples_run():
    page, names = (ROOT / "docs" / "simulator.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    slopes = names["slopes"]
    values = np.array([slopes.ships.speed[4], slopes.ships.heading[4], slopes.sea.wind])
    assert np.isfinite(values).all()
    assert values.all()
