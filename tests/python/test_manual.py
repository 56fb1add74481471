import re
import shutil

import pytest
from conftest import PROJECT


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/start/python.md",
        "docs/guides/comparing.md",
        "docs/guides/models.md",
        "docs/guides/python-migrating.md",
    ],
)
def test_the_examples_of_a_page_run(torch, page):
    shutil.copy(PROJECT / "examples/python/rmsnorm.cu", ".")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL):
        exec(block, names)
    ops = [value for value in names.values() if isinstance(value, names["kjit"].Op)]
    found = [names.get("results"), *(op.results for op in ops)]
    assert any(results is not None and results.problems[0].best.checked for results in found)
