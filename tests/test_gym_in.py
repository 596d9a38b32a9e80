"""Gymnasium environments as models: published figures, agreement with step(), and refusals."""

import math
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from command import run
from gymnasium.envs.toy_text import BlackjackEnv, FrozenLakeEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import bellwork as bw


@pytest.mark.parametrize(
    ("name", "discounted", "total", "limited"),
    [
        ("FrozenLake-v1", 0.542026, 0.823529, 0.744190),
        ("FrozenLake8x8-v1", 0.414640, 1, 0.913220),
        ("CliffWalking-v1", -12.247898, -13, None),
        ("Taxi-v4", 6.327464, 7.93, 7.93),
    ],
)
def test_start_values(name, discounted, total, limited):
    model = bw.load(f"gym:{name}")
    assert bw.solve(model, gamma=0.99).start_value == pytest.approx(discounted, abs=1e-6)
    assert bw.solve(model, gamma=1).start_value == pytest.approx(total, abs=1e-6)
    if limited is None:
        with pytest.raises(bw.ModelError, match="no step limit"):
            bw.load(f"gym:{name}", step_limit=True)
    else:
        within = bw.solve(bw.load(f"gym:{name}", step_limit=True))
        assert within.start_value == pytest.approx(limited, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {"success_rate": 1.0, "reward_schedule": (5, -3, -1)}),
        ("FrozenLake-v1", {"desc": ["SFH", "FSF", "HFG"], "success_rate": 0.6}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_every_q_equals_plain_iteration_on_the_table(name, options):
    table = gym.make(name, **options).unwrapped.P
    rows = [(s, a, *row) for s in table for a in table[s] for row in table[s][a]]
    state, action, chance, to, reward, ends = map(np.array, zip(*rows, strict=True))
    q = np.zeros((len(table), len(table[0])))
    for _ in range(250):
        terms = chance * (reward + 0.9 * q.max(1)[to] * ~ends)
        q = np.zeros_like(q)
        np.add.at(q, (state, action), terms)
    solution = bw.solve(bw.load(f"gym:{name}", **options), gamma=0.9)
    assert np.nan_to_num(solution.q) == pytest.approx(q, abs=2e-6)
    assert solution.model.gym_rows.next_state.tolist() == to.tolist()


def play(env, solution, episodes):
    returns = np.zeros(episodes)
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else 1)
        for step in range(10_000):
            observation, reward, terminated, truncated, _ = env.step(solution(observation, step))
            returns[episode] += reward
            if terminated or truncated:
                break
    return returns.mean(), returns.std() / math.sqrt(episodes)


@pytest.mark.parametrize(
    ("name", "options", "episodes"),
    [
        ("FrozenLake-v1", {"max_episode_steps": 8, "success_rate": 0.7}, 200),
        ("CliffWalkingSlippery-v1", {}, 100),
        ("Taxi-v4", {"fickle_passenger": True, "fickle_probability": 1.0}, 600),
        ("Blackjack-v1", {}, 3000),
    ],
)
def test_the_policy_earns_its_value_in_the_environment(name, options, episodes):
    env = gym.make(name, **options)
    model = bw.MDP.from_gym(env, gamma=1, step_limit="max_episode_steps" in options)
    solution = bw.solve(model)
    mean, error = play(env, solution, episodes)
    assert abs(mean - solution.start_value) < 4 * error


def test_starts_and_layouts():
    taxi, cliff = bw.load("gym:Taxi-v4"), bw.load("gym:CliffWalking-v1")
    assert (len(taxi.starts), taxi.layout, taxi.step_limit) == (300, None, 200)
    assert (cliff.start, cliff.layout.shape, cliff.index((3, 11))) == (36, (4, 12), 47)
    assert bw.solve(cliff, gamma=1).path() == [36, *range(24, 36), 47]
    lake = bw.load("gym:FrozenLake-v1", desc=["SF", "SG"], is_slippery=False)
    assert lake.starts == {0: 0.5, 2: 0.5}
    assert bw.solve(lake, gamma=0.9).path(2) == [2, 3]
    with pytest.raises(bw.ModelError, match="no criterion"):
        bw.solve(lake)


def test_fickle_taxi():
    model = bw.load("gym:Taxi-v4", fickle_passenger=True)
    assert bw.solve(model, gamma=1).start_value == pytest.approx(8.38, abs=1e-6)
    assert (model.n_states, model.observation(517), model.observation_shape) == (1000, 17, (500,))


def test_fickle_taxi_in_rain_steps_as_the_model_says():
    env = gym.make("Taxi-v4", fickle_passenger=True, is_rainy=True).unwrapped
    model, aboard, seen = bw.MDP.from_gym(env), env.encode(0, 0, 4, 2), Counter()
    for seed in range(3000):
        env.reset(seed=None if seed else 0)
        env.s = aboard
        seen[env.step(0)[0]] += 1
    expected = {to % 500: p for to, p, _ in model.choices(aboard)[0].outcomes}
    assert {to: n / 3000 for to, n in seen.items()} == pytest.approx(expected, abs=0.03)


def test_blackjack():
    solution = bw.solve(bw.load("gym:Blackjack-v1"), gamma=1)
    assert solution.start_value == pytest.approx(-0.043113, abs=1e-6)
    assert solution.value((21, 10, 1, "natural")) == pytest.approx(12 / 13)
    assert solution.value("21,10,1") < 12 / 13
    assert [solution(seen) for seen in [(16, 10, 0), (13, 2, False), np.array([18, 9, 1])]] == [
        1,
        0,
        1,
    ]
    ignored = bw.solve(bw.load("gym:Blackjack-v1", natural=True), gamma=1)
    assert ignored.start_value == solution.start_value


@pytest.mark.parametrize(("natural", "sab"), [(False, True), (True, False), (False, False)])
@pytest.mark.parametrize(
    ("hand", "label"), [([1, 10], (21, 10, 1, "natural")), ([9, 9], (18, 10, 0))]
)
def test_blackjack_pays_as_step_does(natural, sab, hand, label):
    env, paid = BlackjackEnv(natural=natural, sab=sab), Counter()
    model = bw.MDP.from_gym(env)
    env.reset(seed=0)
    for hidden in [*range(1, 11), 10, 10, 10] * 150:
        env.player, env.dealer = hand, [10, hidden]
        paid[env.step(0)[1]] += 1 / 1950
    expected = {reward: p for _, p, reward in model.choices(model.index(label))[0].outcomes}
    assert dict(paid) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gym.wrappers.TransformReward(env, lambda reward: 2 * reward),
        lambda env: gym.wrappers.RecordEpisodeStatistics(gym.wrappers.ClipReward(env, 0, 0.5)),
        lambda env: gym.wrappers.StickyAction(env, 0.5),
        lambda env: gym.wrappers.TransformAction(env, lambda action: 3 - action, None),
        gym.wrappers.FlattenObservation,
    ],
)
def test_a_wrapper_that_changes_the_process_is_refused(wrap):
    with pytest.raises(bw.ModelError, match="The wrapper"):
        bw.MDP.from_gym(wrap(gym.make("FrozenLake-v1")))


def test_onlookers_are_accepted_and_the_tightest_limit_holds():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))
    assert bw.MDP.from_gym(gym.Wrapper(gym.wrappers.TimeLimit(env, 7))).step_limit == 7


class Coin(gym.Env):
    """A table of someone's own: lists for P, and numbers that begin at 1."""

    observation_space, action_space = gym.spaces.Discrete(2, start=1), gym.spaces.Discrete(1)

    def __init__(self, heads=0.5):
        self.heads, self.P = heads, [[[(0.5, 1, 1.0, False), (0.5, 2, 0.0, True)]], []]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 1, {}

    def step(self, action):
        return *self.P[0][0][self.np_random.random() > self.heads][1:], False, {}


class Shaped(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - (state == 14), *rest


class Restarted(FrozenLakeEnv):
    def reset(self, **options):
        super().reset(**options)
        self.s = 1
        return 1, {}


def test_a_custom_table_is_read_and_left_alone():
    env = Coin()
    solution = bw.solve(bw.MDP.from_gym(env), gamma=1)
    assert (solution.model.start, solution.value(1)) == (1, pytest.approx(1))
    assert env._np_random is None


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Coin(heads=0.6), "its listed chance is 0.5"),
        (Shaped, r"step\(\) gave .*\(14, -1.0, False\)"),
        (Restarted, r"reset\(\) gave state 1"),
        (type("House", (BlackjackEnv,), {"step": lambda self, action: None}), "no table P"),
        (lambda: gym.make_vec("FrozenLake-v1", 2), "one environment"),
        (lambda: "Taxi-v4", "bellwork.load"),
    ],
)
def test_what_departs_from_its_table_is_refused(make, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.MDP.from_gym(make())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((1.0, 2, 0.0, False), "lists nothing for state 2"),
        ((1.0, 3, 0.0, True), "outside the range"),
        ((0.9, 2, 1.0, True), "sum to 0.9"),
        ((1.0, 2, 0.0), "must list"),
    ],
)
def test_a_broken_table_is_named(row, message):
    env = Coin()
    env.P[0][0] = [row]
    with pytest.raises(bw.ModelError, match=message):
        bw.MDP.from_gym(env)


def test_options_on_the_command_line():
    options = (
        "--env",
        "is_slippery=false",
        "--env",
        "desc=SFF,HHG",
        "--env",
        "reward-schedule=8,0,-1",
    )
    assert (
        run("solve", "gym:FrozenLake-v1", *options, "--gamma", 1, "--json").json["start_value"] == 6
    )
    limited = run("solve", "gym:frozenlake", "--env", "success_rate=1/3", "--step-limit", "--json")
    assert limited.json["start_value"] == pytest.approx(0.744190, abs=1e-6)
    drawn = run("solve", "gym:FrozenLake-v1", "--gamma", 0.99)
    assert "3  H  →   ↓  G" in drawn.out
    assert "100 steps" in drawn.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gym:FrozenLake-v1", "--env", "success_rate=1.5"], "a probability is -0.25"),
        (["gym:FrozenLake-v1", "--env", "slippery=false"], "no option 'slippery'"),
        (["gym:FrozenLake-v1", "--env", "is_slippery=off"], "true or false"),
        (["gym:FrozenLake-v1", "--env", "map_name=9x9"], "cannot be made"),
        (["gym:FrozenLake-v1", "--env", "desc=FF,FG"], "needs an S"),
        (["gym:FrozenLake-v1", "--env", "is_slippery"], "NAME=VALUE"),
        (["gym:FrozenLake-v1", "--slip", "0.1"], "grids only"),
        (["gym:Taxi-v3"], "Did you mean 'Taxi-v4'"),
        (["gym:CartPole-v1"], "no table P"),
        (["Taxi-v4"], "gym:Taxi-v4"),
        (["fire", "--env", "a=1"], "only to a gym: source"),
        (["fire", "--step-limit"], "only to a gym: source"),
    ],
)
def test_bad_requests(arguments, message):
    ran = run("solve", *arguments, "--gamma", 0.9)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_an_id_never_imports_a_module(tmp_path, monkeypatch):
    (tmp_path / "my_envs.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(bw.ModelError, match="may not name a module"):
        bw.load("gym:my_envs:FrozenLake-v1")
    assert "my_envs" not in sys.modules


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    assert 'pip install ".[gym]"' in run("solve", "gym:Taxi-v4").err


@settings(max_examples=30)
@given(
    st.sampled_from(
        ["desc", "success_rate", "reward_schedule", "max_episode_steps", "seed", "start"]
    ),
    st.text("SFGH019.,-/[]()'e ", max_size=8),
)
def test_any_option_gives_an_answer_or_a_message(name, value):
    ran = run("solve", "gym:FrozenLake-v1", "--gamma", 0.5, "--env", f"{name}={value}")
    assert ran.code == 0 or (ran.code == 2 and ran.err.startswith("error: "))
