"""Maps as people type them, and the messages for those that cannot be read."""

import contextlib

import numpy as np
import pytest
from command import run
from hypothesis import given
from hypothesis import strategies as st

import bellwork as bw
from bellwork.formats.gridfile import parse_toml

FIRE = ". . . G\n. # . X\nS . . .\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + FIRE,
        FIRE.replace("\n", "\r\n"),
        FIRE.replace("\n", "\r"),
        FIRE.replace(" ", "\t"),
        FIRE.replace(" ", "\xa0"),
        FIRE.replace(" ", ""),
        FIRE.replace(" ", ","),
        FIRE.replace(" ", "; ") + ";;;\n",
        FIRE.replace(" ", " | "),
        FIRE.lower(),
        FIRE.replace("\n", "  \n"),
        "\n\n  " + FIRE.replace("\n", "\n\n  "),
        FIRE.replace("G", "+1").replace("X", "−1,0").replace(".", "_"),
        FIRE.rstrip(),
        FIRE.replace("X", "–1").replace("G", "1"),
        FIRE.replace(" ", "\t\t"),
        "| . | . | . | G |\n| . | # | . | X |\n| S | . | . | . |",
    ],
    ids=repr,
)
def test_how_it_was_typed_changes_nothing(text, tmp_path):
    (tmp_path / "map.GRID").write_bytes(text.encode())
    assert run("solve", tmp_path / "map.GRID", "--json").json == run("solve", "fire", "--json").json


def test_a_frozen_lake_can_be_pasted():
    lake = bw.Grid.from_text(["SFFF", "FHFH", "FFFH", "HFFG"], slip=2 / 3, gamma=0.99)
    assert bw.solve(lake).start_value == pytest.approx(0.542026, abs=5e-7)


def test_numbers_are_terminals():
    assert bw.solve(bw.Grid.from_text("+10\nS\n-2.5")).start_value == 10
    assert bw.solve(bw.Grid.from_text("S.5")).start_value == 4.5


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("a.grid", "S . G\n. .\n", [], "line 2, column 4: this row has 2 cells"),
        ("a.grid", "S.G\n\n....\n", [], "line 3, column 4: this row has 4 cells"),
        ("a.grid", "S . G\n. ? .\n", [], "line 2, column 3: '?' is not a kind of cell"),
        ("a.grid", "S,,.,G\n.,#,,X", [], "line 1, column 3: this cell is empty"),
        ("a.grid", ";S;G\n.;.;", [], "line 1, column 1: this cell is empty"),
        ("a.grid", "S\t\t.\tG\n.\t#\t\tX", [], "line 1, column 3: this cell is empty"),
        ("a.grid", "#####\n#S G#\n#####", [], "Put spaces between all cells or none"),
        ("a.grid", "S..+1\n.#.-1", [], "line 1, column 4: '+' is no cell. For numbers, put"),
        ("a.grid", "S nan G", [], "line 1, column 3: 'nan' is not"),
        ("a.grid", "S 1e999", [], "line 1, column 3: a reward must be"),
        ("a.grid", "S . 1,000", [], "thousands or a decimal"),
        ("a.grid", " \n", [], "The map is empty"),
        ("a.grid", "##", [], "all walls"),
        ("a.grid", FIRE, ["--start", "1,1"], "The start 1,1 is a wall"),
        ("a.grid", FIRE, ["--goal", "3,1"], "The goal 3,1 is outside the 3×4 grid"),
        ("a.grid", FIRE, ["--gamma", "1.5"], "gamma must be between 0 and 1"),
        ("a.grid", FIRE, ["--gamma", "nan"], "gamma must be between 0 and 1, not nan"),
        ("a.grid", FIRE, ["--slip", "-0.1"], "slip must be between 0 and 1"),
        ("a.grid", FIRE, ["--step-reward", "inf"], "step_reward must be a finite number"),
        ("a.grid", FIRE, ["--moves", "6"], "moves must be 4 or 8"),
        ("a.toml", 'gama = 0.5\nmap = "SG"', [], "no setting 'gama'. Did you mean 'gamma'?"),
        ("a.toml", 'slip = "a lot"\nmap = "SG"', [], "slip must be a number"),
        ("a.toml", 'slip = 0\n\nmap = """\nSG\n.Q\n"""', [], "line 5, column 2: 'Q'"),
        ("a.toml", 'map = "SG"\ngamma = ', [], "not valid TOML"),
        ("a.toml", "", [], "There is no map"),
        ("a.toml", 'map = "SA"\n[legend]\nA = {rewrd = 1}', [], "Did you mean 'reward'?"),
        ("a.toml", 'map = "SA"\n[legend]\nA = {jump = [4, 4]}', [], "outside the 1×2 grid"),
        ("a.toml", 'map = "SG"\n[legend]\ngamma = 0.5', [], "settings go above [legend]"),
        ("a.doc", FIRE, [], "ends in one of"),
    ],
)
def test_one_message_names_the_fault(name, text, flags, said, tmp_path):
    (tmp_path / name).write_text(text)
    ran = run("solve", tmp_path / name, *flags)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert said in ran.err and name in ran.err


@pytest.mark.parametrize("name", ["a.grid", "a.csv"])
def test_zeros_in_place_of_floor_get_a_note(name, tmp_path):
    (tmp_path / name).write_text("0,0,0,G\n0,#,0,X\nS,0,0,0\n")
    assert "Each 0 is a terminal" in run("solve", tmp_path / name).err
    (tmp_path / name).write_text("0,.,.,G\n.,#,.,X\nS,.,.,.\n")
    assert "Each 0" not in run("solve", tmp_path / name).err


def test_a_map_past_the_limit_is_refused_at_its_first_row():
    with pytest.raises(bw.ModelError, match="The limit is 400,000,000 cells"):
        bw.Grid.from_text("." * 20_001 + "\n?" * 20_000)


def test_a_long_run_of_digits_is_refused_without_backtracking():
    with pytest.raises(bw.ModelError, match="is not a kind of cell"):
        bw.Grid.from_text("S " + "1" * 300_000 + "?")


def test_a_flag_overrides_the_file():
    assert (
        run("solve", "berkeley", "--slip", 0, "--gamma", 0.5, "--json").json["start_value"]
        == 0.5**5
    )


@pytest.mark.parametrize(
    ("free", "terminals", "said"),
    [
        (np.ones((3, 4), bool), {(3, 0): 1}, r"\(3, 0\) is outside the 3×4 grid"),
        (np.ones((3, 4), bool), {(-1, 0): 1}, "outside"),
        (np.eye(2, dtype=bool), {(0, 1): 1}, "on a wall"),
        (np.ones((3, 4), bool), {(0, 0): np.nan}, "finite"),
        (np.ones(4, bool), {}, "rows and columns"),
        (np.full((2, 2), 0.5), {}, "booleans"),
        (np.broadcast_to(True, (10**5, 10**5)), {}, "limit"),
    ],
)
def test_bad_masks(free, terminals, said):
    with pytest.raises(bw.ModelError, match=said):
        bw.Grid.from_mask(free, terminals)


@given(st.text("SGXH#._ \n\t,;|+-1e9\x00é", max_size=30))
def test_any_map_is_read_or_refused(text):
    with contextlib.suppress(bw.ModelError):
        assert bw.solve(bw.Grid.from_text(text)).error_bound >= 0


VALUES = [
    "0",
    "1",
    "8",
    "0.5",
    "nan",
    "true",
    '"exit"',
    '"S"',
    '"up 2"',
    "[0, 1]",
    "[[1]]",
    "{}",
    "1979-05-27",
]
KEYS = "gamma slip moves start goal reward_on cut_corners horizon average minimize legend map"
ENTRY_KEYS = "reward terminal wall jump send wind"


def assignments(keys):
    return st.dictionaries(st.sampled_from(keys.split()), st.sampled_from(VALUES), max_size=2)


@given(assignments(KEYS), assignments(ENTRY_KEYS))
def test_any_toml_is_read_or_refused(settings, entry):
    lines = [f"{key} = {value}" for key, value in ({"map": '"SAG"'} | settings).items()]
    lines += ["[legend.A]", *(f"{key} = {value}" for key, value in entry.items())]
    with contextlib.suppress(bw.ModelError):
        assert bw.solve(parse_toml("\n".join(lines))).error_bound >= 0
