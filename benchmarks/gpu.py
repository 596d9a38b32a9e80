"""The cuda back end beside the same method in JAX and in CuPy, at 10⁸ transitions.

The rivals take the place of bellwork's sweeps under its own driver, so all three make the same
passes and stop at the same bound.
"""

import os

import numpy as np
from measure import best_time, markdown, timed
from workloads import garnet, inventory

import bellwork as bw
from bellwork.backends.cuda import PASSES_IN_LAUNCH, DeviceProblem
from bellwork.solving.answer import Question
from bellwork.solving.driver import Run
from bellwork.solving.finite import iterate
from bellwork.solving.methods.sweeping import modified_policy_iteration
from bellwork.solving.problem import Problem, Residual

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class Rival(Problem):
    """Its values are boxes that hold one device array, since JAX's cannot be written to."""

    depth = 0

    def __init__(self, question):
        super().__init__(question.table, question.gamma)
        self.greedy = None

    def loaded(self, values):
        return [self.arrays.zeros(self.size)]

    def shift(self, values, amount):
        values[0] = values[0] + amount

    def gathered(self, values):
        return self.download(values[0])


class InCuPy(Rival):
    """cuSPARSE products, on the arrays as they are."""

    def __init__(self, question):
        import cupy
        from cupyx.scipy import sparse

        super().__init__(question)
        self.arrays, self.download, table = cupy, cupy.asnumpy, self.table
        rows = table.probability, table.successor.view(np.int32), table.first_outcome.view(np.int32)
        self.matrix = sparse.csr_matrix(
            tuple(map(cupy.asarray, rows)), (len(table.reward), self.size)
        )
        self.matrix.has_canonical_format = True
        self.reward = cupy.asarray(table.reward)

    def sweep(self, values, updated):
        q = (self.reward + self.gamma * (self.matrix @ values[0])).reshape(self.size, -1)
        self.greedy = self.arrays.arange(self.size) * q.shape[1] + q.argmax(axis=1)
        updated[0] = q.ravel()[self.greedy]
        change, old = updated[0] - values[0], values[0]
        return Residual(
            *self.arrays.stack([change.min(), change.max(), old.min(), old.max()]).tolist()
        )

    def following(self, pairs):
        matrix, reward = self.matrix[pairs], self.reward[pairs]
        matrix.has_canonical_format = True

        def some_passes(values, updated):
            new = values[0]
            for _ in range(PASSES_IN_LAUNCH):
                old, new = new, reward + self.gamma * (matrix @ new)
            updated[0], change = new, new - old
            return self.arrays.stack([change.min(), change.max()]).tolist()

        return some_passes


class InJax(Rival):
    """Jitted gathers, on rows that are first padded to one length on the device."""

    jitted = None

    def __init__(self, question):
        import jax

        jax.config.update("jax_enable_x64", True)
        super().__init__(question)
        self.arrays, self.download, table = jax.numpy, np.asarray, self.table
        InJax.jitted = InJax.jitted or _jax_functions(jax)
        pad, self._sweep, self._select, self._follow = InJax.jitted
        rows = map(
            jax.device_put, (table.first_outcome, table.successor, table.probability, table.reward)
        )
        self.rows = jax.block_until_ready(pad(*rows, self.size, self.width))

    def sweep(self, values, updated):
        updated[0], self.greedy, extremes = self._sweep(*self.rows, self.gamma, values[0])
        return Residual(*extremes.tolist())

    def following(self, places):
        rows = self._select(self.rows, places)

        def some_passes(values, updated):
            updated[0], extremes = self._follow(*rows, self.gamma, values[0])
            return extremes.tolist()

        return some_passes


def _jax_functions(jax):
    jnp = jax.numpy

    def pad(starts, successor, probability, reward, size, width):
        at = starts[:-1, None] + jnp.arange(width, dtype=starts.dtype)
        rows = (
            successor.take(at, mode="clip"),
            probability.take(at, mode="clip") * (at < starts[1:, None]),
        )
        return *(row.reshape(size, -1, width) for row in rows), reward.reshape(size, -1)

    def expected(successor, probability, reward, gamma, values):
        return reward + gamma * (probability * values[successor]).sum(axis=-1)

    def sweep(*arguments):
        q, old = expected(*arguments), arguments[-1]
        new = q.max(axis=1)
        return (
            new,
            q.argmax(axis=1),
            jnp.stack([(new - old).min(), (new - old).max(), old.min(), old.max()]),
        )

    def select(rows, places):
        return [row[jnp.arange(len(places)), places] for row in rows]

    def follow(*arguments):
        new = arguments[-1]
        for _ in range(PASSES_IN_LAUNCH):
            old, new = new, expected(*arguments[:-1], new)
        return new, jnp.stack([(new - old).min(), (new - old).max()])

    return jax.jit(pad, static_argnums=(4, 5)), jax.jit(sweep), jax.jit(select), jax.jit(follow)


def solved(problem):
    return problem.gathered(iterate(problem, None, Run(modified_policy_iteration))[0])


def main():
    rows = []
    for name, arrays in (
        ("garnet", garnet(1_000_000, 10, 10, 1, gamma=0.99)),
        ("inventory", inventory(16_700, 100, 1, gamma=0.999)),
    ):
        model = bw.MDP.from_pairs(
            arrays.transitions, arrays.rewards, arrays.states, arrays.actions, gamma=arrays.gamma
        )
        question, optimum = Question.of(model, model.defaults, exact=False), bw.solve(model)
        for title, kind in (("bellwork", DeviceProblem), ("CuPy", InCuPy), ("JAX", InJax)):
            first, values = timed(lambda: solved(kind(question)))  # noqa: B023
            assert abs(values - optimum.values).max() <= 1e-6 + optimum.error_bound
            whole = best_time(lambda: solved(kind(question)))  # noqa: B023
            resident = kind(question)
            alone = best_time(lambda: solved(resident))  # noqa: B023
            rows.append([name, title, f"{whole:.3f}", f"{alone:.4f}", f"{first:.1f}"])
        for backend in ("cuda", "cpu"):
            seconds = best_time(lambda: bw.solve(model, backend=backend).policy)  # noqa: B023
            rows.append([name, f"`solve`, {backend}", f"{seconds:.3f}", "", ""])
    print(
        markdown(
            ["model", "sweeps by", "from host arrays, s", "iteration alone, s", "first call, s"],
            rows,
        )
    )


if __name__ == "__main__":
    main()
