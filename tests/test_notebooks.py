"""Every notebook runs with its assertions, and is stored small, complete and with its plots."""

import json
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.mark.slow
@each_notebook
def test_it_runs(path):
    import nbclient
    import nbformat

    resources = {"metadata": {"path": path.parent}}
    nbclient.NotebookClient(nbformat.read(path, 4), timeout=600, resources=resources).execute()


@each_notebook
def test_it_is_stored_after_a_clean_run(path):
    cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", ()))
    assert path.stat().st_size < 500_000
