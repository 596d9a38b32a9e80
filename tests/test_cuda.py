"""The cuda back end. All but the refusals need a GPU."""

import importlib.util

import numpy as np
import pytest
from builders import random_model, slippery_grid

import bellwork as bw


def has_gpu():
    return (
        importlib.util.find_spec("numba_cuda")
        and importlib.import_module("numba.cuda").is_available()
    )


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU")

MODELS = {
    "fire": lambda: bw.load("fire"),
    "exits": lambda: bw.load("berkeley"),
    "grid": lambda: slippery_grid(60, step_reward=-0.04, moves=8),
    "few actions": lambda: random_model(3000, 3, 4),
    "many actions": lambda: random_model(300, 70, 3),
    "terminals": lambda: random_model(2000, 5, 4, terminals=20),
    "one action": lambda: random_model(1000, 1, 6),
}


@needs_gpu
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "options",
    [
        {"gamma": 0.95},
        {"gamma": 0.9, "minimize": True, "method": "vi"},
        {"gamma": 1, "horizon": 17},
    ],
    ids=str,
)
def test_agrees_with_the_cpu(name, options):
    model = MODELS[name]()
    found, expected = bw.solve(model, backend="cuda", **options), bw.solve(model, **options)
    assert found.error_bound <= 1e-6
    within = found.error_bound + expected.error_bound
    np.testing.assert_allclose(found.values, expected.values, rtol=0, atol=within)
    options = {key: value for key, value in options.items() if key != "method"}
    earned = bw.evaluate(model, found, **options)
    np.testing.assert_allclose(
        earned.values, found.values, rtol=0, atol=found.error_bound + earned.error_bound
    )


@needs_gpu
def test_the_cpu_resumes_its_checkpoint(tmp_path):
    model, options = random_model(2000, 4, 3), {"horizon": 40, "checkpoint": tmp_path / "so-far"}
    with pytest.raises(bw.NotConverged):
        bw.solve(model, backend="cuda", max_iterations=30, **options)
    resumed = bw.solve(model, **options)
    assert resumed.iterations <= 11
    np.testing.assert_allclose(resumed.values, bw.solve(model, horizon=40).values, rtol=1e-13)


@pytest.mark.skipif(bool(has_gpu()), reason="there is a GPU")
def test_without_a_gpu_it_says_so():
    with pytest.raises(bw.BellworkError, match=r"\[cuda\]|no NVIDIA GPU"):
        bw.solve(bw.load("fire"), backend="cuda")


@pytest.mark.parametrize("backend", ["cuda", "mpi"])
@pytest.mark.parametrize("options", [{"gamma": 1}, {"average": True}, {"exact": True}], ids=str)
def test_other_criteria_are_refused(backend, options):
    with pytest.raises(bw.ModelError, match="discounted and finite-horizon"):
        bw.solve(bw.load("fire"), backend=backend, **options)
