"""The worked examples, published figures, and inputs that have tripped other solvers."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import bellwork as bw
from bellwork.solving.methods import METHODS

BOOK = json.loads(Path(__file__).with_name("cases").joinpath("textbook.json").read_text())
each_method = pytest.mark.parametrize("method", METHODS)


def assert_figure(found, name):
    for kind, within in (("published", BOOK[name]["tolerance"] + 1e-9), ("computed", 1e-9)):
        np.testing.assert_allclose(found, np.array(BOOK[name][kind], float), rtol=0, atol=within)


def test_corner():
    solution = bw.solve(bw.load("corner"))
    steps = np.add.outer(np.arange(4)[::-1], np.arange(4)[::-1])
    np.testing.assert_allclose(solution.values, 0.9 ** (steps - 1.0) * (steps > 0), rtol=1e-15)
    route = solution.route()
    assert len(route.actions) == 6 and route.total == pytest.approx(0.9**5)
    assert sum(solution.best_actions(s) == ["down", "right"] for s in solution.model.states) == 9


def test_fire():
    solution = bw.solve(bw.load("fire"))
    expected = [[0.81, 0.9, 1, 0], [0.729, np.nan, 0.9, 0], [0.6561, 0.729, 0.81, 0.729]]
    np.testing.assert_allclose(solution.values, expected, rtol=1e-15)
    assert solution.path("S1") == [(0, 0), (0, 1), (0, 2), (0, 3)]
    assert solution.path("S10") == [(2, 1), (2, 2), (1, 2), (0, 2), (0, 3)]
    assert solution.best_actions("S9") == ["up", "right"]
    assert solution.q[1, 2].tolist() == pytest.approx([0.9, 0.729, 0.81, -1])
    assert solution.action("0,3") is None and np.isnan(solution.q[1, 1]).all()


@each_method
@pytest.mark.parametrize(
    ("example", "figure"),
    [
        ("jumps", "sutton_barto_fig3.5"),
        ("russell-norvig", "russell_norvig_utilities"),
        ("berkeley", "cs188_bookgrid_k100"),
        ("forest", "forest_gamma0.9"),
    ],
)
def test_optimal_values(example, figure, method):
    assert_figure(bw.solve(bw.load(example), method=method).values, figure)


def test_the_random_policy():
    assert_figure(bw.evaluate(bw.load("jumps"), "random").values, "sutton_barto_fig3.2")
    uniform = np.full((4, 4, 4), 0.25)
    assert_figure(bw.evaluate(bw.load("two-corners"), uniform).values, "sutton_barto_fig4.1_kinf")


def test_shortest_paths():
    assert_figure(len(bw.solve(bw.load("windy")).path()) - 1, "sutton_barto_windy")
    assert_figure(-bw.solve(bw.load("windy", moves=8)).start_value, "sutton_barto_windy_kings")
    assert_figure(bw.solve(bw.load("cliff")).start_value, "sutton_barto_cliff")


def test_gambler():
    assert_figure(bw.solve(bw.load("gambler")).values[[25, 50, 75]], "sutton_barto_gambler")


def test_car_rental():
    solution, figure = bw.solve(bw.load("car-rental")), BOOK["sutton_barto_jacks_car_rental"]
    found = [solution.value((0, 0)), solution.value((20, 20))]
    assert found == pytest.approx(figure["published"][:2], abs=figure["tolerance"])
    assert found == pytest.approx(figure["computed"][:2], abs=1e-9)


def test_finite_horizons():
    assert_figure(bw.solve(bw.load("forest"), horizon=3).values, "forest_horizon3")
    assert_figure(bw.solve(bw.load("berkeley"), horizon=5).values, "cs188_bookgrid_k5")


def test_fractions():
    assert bw.solve(bw.load("russell-norvig"), exact=True).start_value == Fraction(4119, 5840)
    thirds = bw.MDP.from_rows([("a", "go", "a", 1 / 3, 0.1), ("a", "go", "b", 2 / 3, 0.1)])
    assert bw.solve(thirds, gamma=1, exact=True).value("a") == Fraction(3, 20)


@each_method
def test_two_states(method):
    model = bw.MDP.from_arrays([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]], [[5, 10], [-1, 2]])
    solution = bw.solve(model, gamma=0.99, method=method)
    np.testing.assert_allclose(solution.values, [87875 / 224, 21625 / 56], rtol=1e-13)
    assert solution.policy.tolist() == [1, 0]


@each_method
@pytest.mark.parametrize(
    ("rows", "gamma", "value", "action"),
    [
        ([("s", "stay", "s", 1, 0)], 0.99, 0, "stay"),
        ([("s", "stay", "s", 1, 0)], 1, 0, "stay"),
        ([("s", "stay", "s", 1, 1)], 0.99, 100, "stay"),
        ([("s", "go", "t", 1, -1), ("t", "stay", "t", 1, 0)], 1, -1, "go"),
        ([("s", "stay", "s", 1, -1), ("s", "leave", "t", 1, -1)], 1, -1, "leave"),
        ([("s", "go", "t", 1, 1)], 0, 1, "go"),
        ([("s", "go", "t", 1, 1)], 1, 1, "go"),
        (
            [("s", "loop", "s", 1, 0), ("s", "try", "t", 0.5, 1), ("s", "try", "u", 0.5, 0)],
            1,
            0.5,
            "try",
        ),
    ],
)
def test_smallest_models(rows, gamma, value, action, method):
    solution = bw.solve(bw.MDP.from_rows(rows), gamma=gamma, method=method, warm_start=None)
    assert (solution.value("s"), solution.action("s")) == (pytest.approx(value, rel=1e-13), action)


def test_nothing_dense_is_built():
    model = bw.MDP.from_arrays([sparse.eye_array(100_000)], np.ones(100_000))
    np.testing.assert_allclose(bw.solve(model, gamma=0.9).values, 10, atol=1e-6)


def test_both_reward_conventions():
    for convention, value in (("exit", 0.847766), ("entry", 0.941963)):
        solution = bw.solve(bw.load("berkeley", reward_on=convention))
        assert solution.value((0, 2)) == pytest.approx(value, abs=5e-7)


def test_policy_iteration_stops_on_ties_and_lists_them():
    solution = bw.solve(bw.load("corner", slip=0.3), method="policy_iteration")
    assert all(solution.best_actions((k, k)) == ["down", "right"] for k in range(3))


@pytest.mark.parametrize("length", [300, 3000])
def test_policy_iteration_down_a_corridor(length):
    grid = bw.Grid.from_text("S" + "." * length + "G", gamma=0.99)
    assert set(bw.solve(grid, method="policy_iteration").policy[0, :-1]) == {3}


def test_infinite_values_say_why():
    solution = bw.solve(bw.Grid.from_text("S#G.", gamma=1, step_reward=-1))
    assert solution.start_value == -math.inf and "for ever" in solution.why_infinite("S1")
    assert solution.why_infinite("S4") is None and "-inf" in solution.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "go", "b", 1, 1), ("b", "go", "a", 1, -1)],
        [("a", "go", "b", 1, 0.1), ("b", "go", "c", 1, 0.2), ("c", "go", "a", 1, -0.3)],
        [
            ("a", "go", "b", 0.5, 0),
            ("a", "go", "c", 0.5, 0),
            ("b", "go", "b", 1, 1),
            ("c", "go", "c", 1, -1),
        ],
    ],
)
def test_an_undefined_total_points_to_average_reward(rows):
    with pytest.raises(bw.ModelError, match=r"'a' is undefined.*average"):
        bw.solve(bw.MDP.from_rows(rows), gamma=1)
