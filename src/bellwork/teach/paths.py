"""Explain a path: the choice at each step, and the return as a discounted sum."""

from itertools import groupby
from typing import Any, NamedTuple

from bellwork.errors import ModelError
from bellwork.formats.jsonfile import number
from bellwork.model.base import EXIT
from bellwork.solving.solution import Solution
from bellwork.teach.arithmetic import Explanation, Line
from bellwork.teach.board import Board, differs
from bellwork.teach.notation import Notation, counted
from bellwork.teach.styles import Document, Style

MAX_STEPS = 5_000
_RUN = 4  # equal rewards in a row, past which the middle ones are left out


class Stride(NamedTuple):
    """One step of a path."""

    explanation: Explanation  # of the state that it leaves
    line: Line  # of the action that it takes
    successor: int
    reward: Any


class PathExplanation(Document):
    """The `steps` of the policy's likeliest walk, and their discounted `total`."""

    def __init__(self, board: Board, solution: Solution, start: int) -> None:
        self.board, self.model, self.solution = board, board.model, solution
        self.route = route = solution.route(self.model.state(start))
        if len(route.actions) > MAX_STEPS:
            raise ModelError(
                f"The path has {len(route.actions):,} steps, past the limit of {MAX_STEPS:,} for "
                "an explanation. Start nearer its end."
            )
        self.path, self.total = [self.model.state(index) for index in route.states], route.total
        self.value = solution.value(self.path[0])
        self.steps: list[Stride] = []
        reached = [*route.states[1:], self.model.n_states]
        is_timed = solution.method != "evaluation"
        for count, (action, reward) in enumerate(zip(route.actions, route.rewards, strict=True)):
            now = solution.at(count) if is_timed else solution
            at = Explanation.of(board, route.states[count], now)
            line = next(line for line in at.lines if line.action_index == action)
            self.steps.append(Stride(at, line, reached[count], reward))

    def to_json(self) -> dict[str, Any]:
        steps = [
            at.to_json() | {"action": str(line.action), "reward": number(reward)}
            for at, line, _, reward in self.steps
        ]
        path = [self.model.name(index) for index in self.route.states]
        return {
            "path": path,
            "steps": steps,
            "return": number(self.total),
            "finish": self.route.finish,
        }

    def write(self, style: Style) -> list[str]:
        write, start = Notation(self.model, style, self.solution.error_bound), self.route.states[0]
        is_sure = self.model.table.is_deterministic
        blocks = [
            style.heading(f"{'Path' if is_sure else 'Likeliest path'} from {write.located(start)}")
        ]
        if not self.steps:
            return [*blocks, style.paragraph("It takes no step from there.")]
        for count, step in enumerate(self.steps, 1):
            at = step.explanation
            blocks.append(style.heading(f"{count}. {self._choice(step, write)}"))
            blocks.append(style.items([at.item(line, write) for line in at.lines]))
        return [*blocks, style.paragraph(style.lines(self.summary(write)))]

    def _choice(self, step: Stride, write: Notation) -> str:
        at, taken, successor, reward = step
        ties = [line.action_index for line in at.lines if line.is_best and line is not taken]
        tie = f" (tied with {write.actions(ties)})" if ties and taken.is_best else ""
        return (
            f"From {write.state(at.index)}, {write.action(taken.action_index)}{tie} to "
            f"{write.state(successor)}, reward {write.style.math(write.setting(reward))}"
        )

    def summary(self, write: Notation) -> list[str]:
        math, route = write.style.math, self.route
        moves = counted(sum(action != EXIT for action in route.actions), "step")
        ending = {
            "terminal": f"It ends after {moves}.",
            "horizon": f"Time runs out after {moves}.",
            "loop": f"It never ends: after {moves} it would repeat itself.",
        }[route.finish]
        title = "Return so far" if route.finish == "loop" else "Return"
        said = [
            " → ".join(map(write.state, route.states)),
            ending,
            f"{title}: {math(f'{self._sum(write)} {write.result(self.total)}')}",
        ]
        letter = "g" if self.solution.average else "V"
        value = math(f"{write.of(letter, route.states[0])} {write.result(self.value)}")
        if self.solution.average:
            return [*said, f"In the long run each step earns {value}."]
        gap = abs(self.value - self.total)
        if not differs(self.value, self.total) or gap <= 2 * self.solution.error_bound:
            return [*said, f"That is the value of the start: {value}."]
        rest = "what follows" if route.finish == "loop" else "every other way that it can go"
        return [*said, f"The value of the start counts {rest} too: {value}."]

    def _sum(self, write: Notation) -> str:
        """Each reward that is not 0, under its power of γ."""
        gamma, terms = self.board.gamma, []

        def term(time: int, reward: Any) -> str:
            if gamma == 1 or not time:
                return write.given(reward)
            base = write.given(gamma)
            power = write.style.power(f"({base})" if "/" in base or "\\" in base else base, time)
            return f"{base if time == 1 else power} × {write.given(reward)}"

        for reward, run in groupby(enumerate(self.route.rewards), key=lambda paid: paid[1]):
            times = [time for time, _ in run] if reward else []
            if len(times) <= _RUN:
                terms += [term(time, reward) for time in times]
            elif gamma == 1:
                terms.append(f"{len(times)} × {write.given(reward)}")
            else:
                terms += [*(term(time, reward) for time in times[:3]), "…", term(times[-1], reward)]
        return " + ".join(terms) or "0"

    def __repr__(self) -> str:
        return f"PathExplanation({len(self.steps):,} steps, total={self.total})"
