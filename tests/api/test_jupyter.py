"""Experiments in a real Jupyter kernel."""

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

CELLS = [
    "import barca; from p import model, score; barca.get(score); barca.get(score, params={'rate': 3})",
    "int(barca.sql('from score', params={'rate': 3})['auc'][0])",
    "trial = barca.versions(score)[0]['run_id']; barca.versions(score)",
    "barca.diff(score, trial)",
    "barca.tag(model, 'best', at=trial); barca.get(model, at='best')",
    "barca.accept(score)['accepted']",
    "barca.get(score, params={'rat': 3})",
]


def test_the_calls_work_and_show_as_tables(project):
    project.pipeline("""
        @asset
        def model():
            return param("rate", 1)

        @asset(inputs={"model": model})
        def score(model):
            return {"auc": model * 2, "<b>": 0}
    """)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.execute(notebook, cwd=str(project.root), allow_errors=True, timeout=120)
    *results, error = (cell.outputs[-1] for cell in notebook.cells)
    _, queried, versions, compared, tagged, accepted = (each["data"] for each in results)
    assert [each["text/plain"] for each in (queried, tagged, accepted)] == ["6", "3", "0"]
    assert ">rate=3</td>" in versions["text/html"] and "auc=6 &lt;b&gt;=0" in versions["text/html"]
    assert "rate 3 → 1, upstream" in compared["text/html"]
    assert len(error["traceback"]) == 2 and "Did you mean 'rate'?" in error["traceback"][1]
