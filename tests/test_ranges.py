"""Breakpoints of the step reward and of γ."""

import json
import math
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from command import run
from hypothesis import given, settings
from hypothesis import strategies as st
from teach_oracle import grids, model_of, tables

import bellwork as bw

BOOK = json.loads((Path(__file__).parent / "cases" / "textbook.json").read_text())
SHARES = (Fraction(1, 1000), Fraction(1, 2), Fraction(999, 1000))
some = settings(max_examples=settings().max_examples // 3)


def inside(interval):
    return [float(interval.low + share * (interval.high - interval.low)) for share in SHARES]


def assert_no_break_is_idle(found):
    assert found.breakpoints == sorted(set(found.breakpoints))
    for changes, (below, above) in zip(found.changes, pairwise(found.intervals), strict=True):
        if below.is_unbounded == above.is_unbounded:
            assert any(not {*change.before} & {*change.after} for change in changes)


def test_the_four_by_three_world():
    case = BOOK["russell_norvig_breakpoints"]
    printed = run("ranges", "russell-norvig", "--step-reward=-3:0", "--json").json
    assert printed["breakpoints"] == pytest.approx(case["breakpoints"], abs=5e-9)
    arrows = {"up": "^", "down": "v", "left": "<", "right": ">", None: ""}
    drawn = ["".join(map(arrows.get, policy.values())) for policy in printed["policies"]]
    assert drawn == ["".join(c for c in p if c in "^v<>") for p in case["policies_low_to_high"]]
    assert printed["changes"][0] == {"1,2": {"before": ["right"], "after": ["up"]}}


def test_breakpoints_are_exact_ties():
    model = bw.load("russell-norvig")
    found = bw.ranges(model, (-3, 0), exact=True)
    for point, [change] in zip(found.breakpoints[:3], found.changes, strict=False):
        tied = bw.solve(model, step_reward=float(point), exact=True).best_actions(change.state)
        assert isinstance(point, Fraction) and set(tied) == {*change.before, *change.after}


def test_a_paying_step_makes_the_total_infinite():
    found = bw.ranges(bw.load("russell-norvig"), "-0.01:1")
    assert found.breakpoints == [0] and found.intervals[1].is_unbounded
    assert bw.ranges(bw.load("russell-norvig"), (0, 1)).intervals[0].is_unbounded


def test_finite_states_still_change_beside_infinite_ones():
    rows = [("idle", "loop", "idle", 1, 1), ("idle", "quit", "end", 1, 0)]
    rows += [("s", "now", "end", 1, 2), ("s", "wait", "t", 1, 0), ("t", "go", "end", 1, 0)]
    found = bw.ranges(bw.MDP.from_rows(rows, gamma=1), (-3, 3))
    assert found.breakpoints == [-1, 2]
    assert bw.ranges(bw.Grid.from_text(". . # G", gamma=1), (-1, 1)).breakpoints == [0]


@pytest.mark.parametrize("options", [{}, {"gamma": 1}, {"horizon": 6}])
@pytest.mark.parametrize("name", ["fire", "berkeley"])
def test_a_huge_range_loses_nothing(name, options):
    exact = bw.ranges(bw.load(name), (-1e30, 1e30), exact=True, **options).breakpoints
    found = bw.ranges(bw.load(name), (-1e30, 1e30), **options).breakpoints
    assert len(exact) > 2 and found == pytest.approx(exact, rel=1e-9)


def test_closed_forms():
    rows = [("s", "now", "end", 1, 1), ("s", "wait", "t", 1, 0), ("t", "wait", "u", 1, 0)]
    model = bw.MDP.from_rows([*rows, ("u", "take", "end", 1, 2)], gamma=1)
    assert bw.ranges(model, gamma=(0, 1)).breakpoints == pytest.approx([math.sqrt(0.5)], abs=1e-10)
    assert bw.ranges(model, (-3, 3)).breakpoints == [-0.5]
    assert bw.ranges(model, (-3, 3), minimize=True).breakpoints == [-0.5]
    assert bw.ranges(model, (-3, 3), horizon=2).breakpoints == [1]


def test_a_narrow_interval_of_gamma_is_found():
    """Going on is worth −(γ − 0.5)(γ − 0.50001)."""
    rows = [("s", "stop", "end", 1, 0), ("s", "on", "t", 1, -0.250005)]
    rows += [("t", "on", "u", 1, 1.00001), ("u", "on", "end", 1, -1)]
    found = bw.ranges(bw.MDP.from_rows(rows), gamma="0:1")
    assert found.breakpoints == pytest.approx([0.5, 0.50001], abs=1e-6)


def test_ties_that_rounding_hides_are_no_breaks():
    corridor = bw.Grid.from_text("S" + "." * 40 + "G", step_reward=-0.04)
    found = bw.ranges(corridor, gamma=(0, 1))
    assert found.breakpoints == [] and found.intervals[0].best_actions((0, 0)) == ["right"]
    assert bw.ranges(bw.Grid.from_text("." * 250 + "G"), (-1, 1)).breakpoints == pytest.approx(
        [1 / 9]
    )


def test_an_absorbing_state_pays_no_step():
    rows = [("s", "a", "done", 1, 0), ("s", "b", "t", 1, 1), ("t", "a", "done", 1, 0)]
    model = bw.MDP.from_rows([*rows, ("done", "a", "done", 1, 0)], gamma=1)
    found = bw.ranges(model)
    assert found.breakpoints == [-1] and bw.evaluate(model, found.policies[1]).value("s") == 1


@some
@given(grids(), st.sampled_from([0.5, 0.9, 1]), st.sampled_from([None, None, 3]))
def test_grids_agree_with_exact_solves(grid, gamma, horizon):
    options = {"gamma": gamma, "horizon": horizon}
    found = bw.ranges(grid, (-3, 1), **options)
    exact = bw.ranges(grid, (-3, 1), exact=True, **options)
    assert found.breakpoints == pytest.approx(exact.breakpoints, abs=1e-9)
    assert_no_break_is_idle(found)
    for interval in found.intervals:
        for point in inside(interval):
            solved = bw.solve(grid, step_reward=point, exact=True, **options)
            for state in grid.states:
                assert {*interval.best_actions(state)} <= {*solved.best_actions(state)}


@some
@given(tables(), st.sampled_from([0.5, 1]), st.booleans())
def test_each_policy_earns_the_optimum_all_through_its_interval(table, gamma, minimize):
    for state in table:  # or a state might only loop, and so stand for the end
        table[state]["quit"] = [("end", 1, 0)]
    try:
        found = bw.ranges(model_of(table, gamma=gamma, minimize=minimize), (-4.5, 4.5))
    except bw.ModelError as error:
        assert "undefined" in str(error)
        return
    assert_no_break_is_idle(found)
    for interval in found.intervals:
        for point in inside(interval):
            model = model_of(table, point, gamma=gamma, minimize=minimize)
            optimum = bw.solve(model).values
            assert np.isinf(optimum).any() == interval.is_unbounded
            earned = bw.evaluate(model, interval.policy).values
            np.testing.assert_allclose(earned, optimum, atol=1e-8)


@some
@given(tables(), st.booleans())
def test_each_policy_is_optimal_all_through_its_interval_of_gamma(table, minimize):
    model = model_of(table, minimize=minimize)
    found = bw.ranges(model, gamma=(0, 0.99))
    assert_no_break_is_idle(found)
    for interval in found.intervals:
        for gamma in inside(interval):
            earned = bw.evaluate(model, interval.policy, gamma).values
            np.testing.assert_allclose(earned, bw.solve(model, gamma).values, atol=1e-9)


def test_the_text_names_each_change():
    out = run("ranges", "russell-norvig").out
    assert "changes 8 times" in out and "from -1.6497 to -1.5643\n\n  S7 (1,2): right → up" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fire --step-reward 1:1", "single point"),
        ("fire --step-reward a:b", "two numbers"),
        ("fire --step-reward 0:1:2", "two numbers"),
        ("fire --step-reward=-inf:0", "finite"),
        ("fire --step-reward=-1", "just one of"),
        ("fire --step-reward=-1:0 --gamma 0:1", "just one of"),
        ("fire --gamma 0:2", "between 0 and 1"),
        ("fire --gamma x", "takes a range"),
        ("fire --gamma 0:1 --exact", "seldom fractions"),
        ("fire --gamma 0:1 --horizon 3", "only the step reward"),
        ("forest --average", "average reward"),
    ],
)
def test_refusals(arguments, cause):
    ran = run("ranges", *arguments.split())
    assert (ran.code, ran.out) == (2, "") and cause in ran.err


def test_too_many_states():
    with pytest.raises(bw.ModelError, match="limit of 2,500"):
        bw.ranges(bw.Grid.from_mask(np.ones((51, 50), bool), {(0, 0): 1}))
