from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SMALL = "SEEDS, EPOCHS = range(1, 3), 2"
OWN_GAME = """
results = egg_icc.sweep({"self_play": [0, 1], "n_epochs": 1, "hidden": 8}, "runs/own", jobs=2, game=Sums())
print(len(results), Sums.__module__)
"""


def test_the_notebook_ends_in_a_figure_and_a_table_and_can_sweep_a_game_of_its_own(tmp_path):
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    notebook = nbformat.read(ROOT / "examples" / "tutorial.ipynb", 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    code[0].source += f"\n{SMALL}"
    game = (ROOT / "examples" / "own_game.py").read_text().partition("main = Sums")[0]
    notebook.cells.append(nbformat.v4.new_code_cell(game + OWN_GAME))
    nbclient.execute(notebook, cwd=tmp_path)
    assert (tmp_path / "swapped.pdf").read_bytes().startswith(b"%PDF")
    assert "shared & symmetric &" in (tmp_path / "swapped.tex").read_text()
    shown = [output.get("data", {}) for cell in code for output in cell.outputs]
    assert sum("image/png" in data for data in shown) == 3
    assert any("<th>test_swapped</th><td>" in data.get("text/html", "") for data in shown)
    assert "2 __main__" in "".join(output.get("text", "") for output in notebook.cells[-1].outputs)
