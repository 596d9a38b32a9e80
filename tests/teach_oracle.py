"""Small random models, and a plain exact Bellman backup to check the teaching tools against."""

from fractions import Fraction

from hypothesis import strategies as st

import bellwork as bw

CHANCES = [(1,), (Fraction(1, 2),) * 2, (Fraction(1, 4), Fraction(3, 4))]
AWKWARD = "a_b & $5 <i>[red]"


@st.composite
def tables(draw, rewards=(-3, 3)):
    """{state: {action: [(next state, chance, reward)]}}. The state "end" is terminal."""
    states = [f"s{i}" for i in range(draw(st.integers(1, 4)))]
    targets, pay = st.sampled_from([*states, "end"]), st.integers(*rewards)
    return {
        state: {
            action: [(draw(targets), p, draw(pay)) for p in draw(st.sampled_from(CHANCES))]
            for action in "abc"[: draw(st.integers(1, 3))]
        }
        for state in states
    }


@st.composite
def grids(draw):
    height, width = draw(st.integers(1, 3)), draw(st.integers(2, 4))
    cells = [draw(st.sampled_from(".....#XG")) for _ in range(height * width - 2)]
    cells = draw(st.permutations([*cells, ".", "G"]))
    text = "\n".join(" ".join(cells[r * width : (r + 1) * width]) for r in range(height))
    return bw.Grid.from_text(
        text,
        slip=draw(st.sampled_from([0, 0.2])),
        reward_on=draw(st.sampled_from(["entry", "exit"])),
    )


def model_of(table, extra=0, **settings):
    rows = [
        (state, action, to, float(chance), reward + extra)
        for state, actions in table.items()
        for action, outcomes in actions.items()
        for to, chance, reward in outcomes
    ]
    return bw.MDP.from_rows(rows, **settings)


def q_values(table, state, values, gamma):
    return {
        action: sum(p * (r + gamma * values.get(to, 0)) for to, p, r in outcomes)
        for action, outcomes in table[state].items()
    }


def swept(table, values, gamma, in_place=False, best=max):
    new = dict(values)
    for state in table:
        new[state] = best(q_values(table, state, new if in_place else values, gamma).values())
    return new


def awkward_model(name=AWKWARD):
    rows = [(name, name, "b", 1, -1), (name, "stay", name, 1, -2), ("b", "go", "end", 1, 5)]
    return bw.MDP.from_rows(rows, gamma=0.5, start=name)
