"""Follow a policy from one state, by its likeliest outcomes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bellwork.kernels.runtime import uncompiled_view
from bellwork.kernels.table import outcomes_of, pairs_of, successor_of
from bellwork.model.base import EXIT
from bellwork.model.numbers import as_fraction

if TYPE_CHECKING:
    from bellwork.solving.solution import Solution

MAX_DEAD_ENDS = 10_000


class Route(NamedTuple):
    """A path by index. A last step may end in no state, and then has only its action and reward."""

    states: list[int]
    actions: list[int]
    rewards: list[Any]
    total: Any  # the discounted sum of the rewards
    finish: Literal["terminal", "loop", "horizon"]


class Move(NamedTuple):
    state: int
    action: int
    reward: Any


class Walker:
    """Lists where a policy's action may lead, without NumPy's cost for each step."""

    def __init__(self, solution: "Solution") -> None:
        self.table, self.action, self.paid, _ = uncompiled_view(solution.dynamics)
        self.places = uncompiled_view(solution.places)
        self.merit = uncompiled_view(solution.answer.values)
        self.gamma, self.sign = solution.gamma, -1 if solution.minimize else 1

    def moves(self, state: int) -> list[Move]:
        """The likeliest first, and among those the best. None where the episode is over."""
        table, (first, end) = self.table, pairs_of(self.table, state)
        if self.places[state] < 0 or self._is_absorbing(state, first, end):
            return []
        pair, chances = first + self.places[state], dict[Move, Any]()
        for outcome in outcomes_of(table, pair):
            reward = table.reward[pair] if self.paid is None else self.paid[outcome]
            move = Move(successor_of(table, state, outcome), self.action[pair], reward)
            chances[move] = chances.get(move, 0) + table.probability[outcome]
        if len(chances) == 1:
            return list(chances)

        def preference(move: Move) -> tuple[float, float]:
            worth = self.sign * move.reward + self.gamma * self.merit[move.state]
            return -round(float(chances[move]), 12), -worth

        return sorted(chances, key=preference)

    def _is_absorbing(self, state: int, first: int, end: int) -> bool:
        outcomes = range(self.table.first_outcome[first], self.table.first_outcome[end])
        return all(successor_of(self.table, state, k) == state for k in outcomes) and not any(
            self.table.reward[first:end]
        )


def trace_route(solution: "Solution", start: int) -> Route:
    finish: Literal["terminal", "loop", "horizon"]
    if solution.horizon is None:
        moves, has_ended = _search(Walker(solution), start)
        finish = "terminal" if has_ended else "loop"
    else:
        moves, has_ended = _walk_in_time(solution, start)
        finish = "terminal" if has_ended else "horizon"
    gamma: Any = as_fraction(solution.gamma) if solution.exact else solution.gamma
    total = 0 * gamma
    for move in reversed(moves):
        total = move.reward + gamma * total
    states = [start, *(move.state for move in moves if move.state < solution.model.n_states)]
    return Route(states, [m.action for m in moves], [m.reward for m in moves], total, finish)


def _search(walker: Walker, start: int) -> tuple[list[Move], bool]:
    """Depth first and never through a state twice, so a slip that is needed to get on is found.

    Where no end is found, the result is the first walk, up to where it would repeat itself.
    """
    moves: list[Move] = []
    first_walk: list[Move] | None = None
    seen, dead_ends = {start}, 0
    options: list[Iterator[Move]] = []
    ahead = walker.moves(start)
    while ahead:
        options.append(iter(ahead))
        while not (move := next((m for m in options[-1] if m.state not in seen), None)):
            first_walk = list(moves) if first_walk is None else first_walk
            options.pop()
            dead_ends += 1
            if not options or dead_ends > MAX_DEAD_ENDS:
                return first_walk, False
            moves.pop()
        moves.append(move)
        seen.add(move.state)
        ahead = walker.moves(move.state)
    return moves, True


def _walk_in_time(solution: "Solution", state: int) -> tuple[list[Move], bool]:
    moves: list[Move] = []
    is_stationary = solution.method == "evaluation"
    for step in range(solution.horizon or 0):
        ahead = Walker(solution if is_stationary else solution.at(step)).moves(state)
        if not ahead:
            return moves, True
        moves.append(ahead[0])
        state = ahead[0].state
    model = solution.model
    has_exited = bool(moves) and moves[-1].action == EXIT
    return moves, has_exited or state >= model.n_states or bool(model.is_terminal[state])
