"""What each rank runs in test_mpi.py. The first argument names the job."""

import os
import signal
import sys

import numpy as np
from builders import random_pairs, slippery_grid
from mpi4py import MPI

import bellwork as bw

RANK = MPI.COMM_WORLD.rank


def in_blocks(pairs, asked=None):
    P, R, states, actions = pairs

    def rows(begin, end):
        if asked is not None:
            asked.append(end - begin)
        own = (states >= begin) & (states < end)
        return P[own], R[own], states[own], actions[own]

    return bw.MDP.from_blocks(P.shape[1], int(actions.max()) + 1, rows)


def assert_agrees(model, whole, **options):
    found, expected = bw.solve(model, backend="mpi", **options), bw.solve(whole, **options)
    within = {"rtol": 0, "atol": found.error_bound + expected.error_bound}
    assert found.error_bound <= 1e-6
    np.testing.assert_allclose(found.values, expected.values, **within)
    if "horizon" not in options:
        earned = bw.evaluate(whole, found.policy, **options)
        np.testing.assert_allclose(
            earned.values, found.values, rtol=0, atol=found.error_bound + earned.error_bound
        )
    return found, expected


def agreement():
    for shape, terminals in (((1001, 20, 5), 0), ((203, 3, 2), 70), ((2, 2, 2), 0), ((1, 3, 1), 0)):
        pairs, asked = random_pairs(*shape, terminals=terminals), []
        whole = bw.MDP.from_pairs(*pairs)
        for options in ({"gamma": 0.95}, {"gamma": 0.5, "minimize": True}, {"horizon": 9}):
            assert_agrees(whole, whole, **options)
            asked.clear()
            found, expected = assert_agrees(in_blocks(pairs, asked), whole, **options)
            assert sum(asked) <= shape[0] // MPI.COMM_WORLD.size + 1
            np.testing.assert_array_equal(found.policy, expected.policy)
            np.testing.assert_allclose(found.q, expected.q, atol=2e-6)
    grid = slippery_grid(30, step_reward=-0.04, reward_on="exit")
    assert_agrees(grid, grid)
    # The goal is lost in rounding for most of this corridor, and is several ranks away.
    here = np.repeat(np.arange(299), 2)
    there = np.maximum(here + np.tile([-1, 1], 299), 0)
    corridor = np.eye(300)[there], -np.ones(598), here, np.tile([0, 1], 299)
    solution = bw.solve(in_blocks(corridor), gamma=0.5, backend="mpi")
    assert solution.path(0) == list(range(300))


def bad_input():
    P, *rest = random_pairs(40, 2, 2)
    P.data[-1] += 0.5
    try:
        bw.solve(in_blocks((P, *rest)), gamma=0.9, backend="mpi")
    except bw.ModelError as error:
        assert "State 39, action 1" in str(error)
    else:
        raise AssertionError


def raising():
    bw.solve(
        bw.MDP.from_blocks(
            9,
            1,
            lambda begin, end: (
                1 / (RANK - 1)
                and (
                    np.eye(9)[begin:end],
                    np.ones(end - begin),
                    np.arange(begin, end),
                    np.zeros(end - begin),
                )
            ),
        ),
        gamma=0.9,
        backend="mpi",
    )


def failing_midway():
    def progress(told):
        if RANK == 1 and told.iterations == 2:
            {"kill": lambda: os.kill(os.getpid(), signal.SIGKILL), "raise": lambda: 1 / 0}[
                sys.argv[2]
            ]()

    bw.solve(in_blocks(random_pairs(99, 2, 2)), horizon=50, backend="mpi", progress=progress)


def interrupted():
    def progress(told):
        if RANK == 1 and told.iterations == 20:
            os.kill(os.getpid(), signal.SIGINT)

    model = in_blocks(random_pairs(99, 2, 2))
    try:
        bw.solve(model, horizon=50, backend="mpi", progress=progress, checkpoint=sys.argv[2])
    except KeyboardInterrupt:
        return
    raise AssertionError


def resumed():
    pairs = random_pairs(99, 2, 2)
    found = bw.solve(in_blocks(pairs), horizon=50, backend="mpi", checkpoint=sys.argv[2])
    assert found.iterations <= 30
    np.testing.assert_array_equal(
        found.values, bw.solve(bw.MDP.from_pairs(*pairs), horizon=50).values
    )


globals()[sys.argv[1]]()
print("done")
