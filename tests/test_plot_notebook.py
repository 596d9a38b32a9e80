import base64
import io
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bellwork as bw


def parsed(subject):
    return ET.fromstring(subject._repr_html_().replace("<br>", " "))


def table(subject):
    rows = parsed(subject).iter("tr")
    return [["".join(cell.itertext()) for cell in row.iter("td")] for row in rows][1:]


def test_a_grid_and_its_solution():
    fire = bw.load("fire")
    assert table(fire) == [["", "", "", "G +1"], ["", "", "", "X −1"], ["S", "", "", ""]]
    assert table(bw.solve(fire))[2] == ["0.66 S ↑→", "0.73 →", "0.81 ↑", "0.73 ←"]
    cells = parsed(bw.solve(fire)).iter("td")
    on_path = [cell.get("title")[:3] for cell in cells if "dashed" in cell.get("style")]
    assert on_path == ["0,0", "0,1", "0,2", "0,3", "1,0", "2,0"]
    assert table(bw.solve(bw.load("russell-norvig"), exact=True))[2][0] == "4119/5840 S ↑"


def test_a_general_model_and_its_solution():
    forest = bw.load("forest")
    assert table(forest)[-1] == ["old", "cut", "2", "young (1)"]
    assert table(bw.solve(forest))[0] == ["young", "26.244", "wait"]
    assert table(bw.solve(forest, average=True))[0][1] == "3.2400"


@given(st.text("ab_ &$<>/\\[]\"'", min_size=1, max_size=20) | st.just("a_b & $5 <i>[red]"))
def test_names_stay_text(name):
    model = bw.MDP.from_rows([(name, name, "the end", 1, 2)], gamma=1)
    assert table(model)[0][:2] == [name, name]
    assert table(bw.solve(model))[0] == [name, "2", name]
    # MathJax would read between two dollar signs in one run of text.
    assert all(run == "$" or "$" not in run for run in parsed(model).itertext())


@pytest.mark.parametrize("is_solved", [False, True])
def test_large_models_stay_small(is_solved):
    free = np.random.default_rng(0).random((900, 900)) > 0.2
    free[-3:, -3:] = True
    grid = bw.Grid.from_mask(free, {(899, 899): 1}, gamma=1, step_reward=-1)
    wide = bw.MDP.from_rows(
        [(i, a, "x" * 9999, 1, 0) for i in range(99) for a in range(99)], gamma=1
    )
    pages = [(bw.solve(model) if is_solved else model)._repr_html_() for model in (grid, wide)]
    assert max(map(len, pages)) < 250_000
    picture = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', pages[0])[1])))
    assert picture.size == (480, 480)
    assert "The first 30 of" in pages[1]


def test_matplotlib_is_not_needed():
    script = (
        "import sys, bellwork as bw; bw.solve(bw.load('fire'))._repr_html_();"
        "assert not {'matplotlib', 'PIL', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
