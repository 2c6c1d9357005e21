"""Run every example, docstring example and Python block of the manual and the README."""

import doctest
import re
import runpy

import matplotlib.pyplot as plt
import pytest

import skbayes
from benchmarks.common import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in p.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_and_prints_what_it_shows(page, capsys):
    namespace = {"__name__": page.stem}
    for code, shown in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(code, page.name, "exec"), namespace)
        assert capsys.readouterr().out.split() == shown.split()


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.stem
)
def test_example_reports_and_draws(script, capsys, tmp_path):
    runpy.run_path(str(script))
    output = capsys.readouterr().out
    assert output
    assert "nan" not in output.lower().split()
    assert (tmp_path / "figures" / f"{script.stem}.png").exists() == (
        script.stem != "choose_predictors"
    )


@pytest.mark.parametrize("name", skbayes.estimators.__all__)
def test_docstring_example(name):
    example = doctest.DocTestParser().get_doctest(getattr(skbayes, name).__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
