"""The mpi back end, under a real mpiexec."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import random_model

import bellwork as bw

PROGRAM = Path(__file__).with_name("mpi_program.py")
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


def launch(ranks, *arguments):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=280)


def assert_done(ranks, *arguments):
    ran = launch(ranks, PROGRAM, *arguments)
    assert ran.returncode == 0 and ran.stdout.count("done") == ranks, ran.stderr


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_agrees_with_one_process(ranks):
    assert_done(ranks, "agreement")


def test_bad_input_on_one_rank_is_raised_on_all():
    assert_done(3, "bad_input")


@pytest.mark.parametrize(
    "job", [["raising"], ["failing_midway", "kill"], ["failing_midway", "raise"]], ids=str
)
def test_a_failing_rank_ends_the_job(job):
    ran = launch(2, PROGRAM, *job)
    assert ran.returncode != 0 and "done" not in ran.stdout
    assert "kill" in job or "ZeroDivisionError" in ran.stderr


def test_ctrl_c_leaves_a_checkpoint_for_any_number_of_ranks(tmp_path):
    assert_done(2, "interrupted", tmp_path / "so-far")
    shutil.copy(tmp_path / "so-far", tmp_path / "copy")
    assert_done(3, "resumed", tmp_path / "so-far")
    assert (
        bw.solve(random_model(99, 2, 2), horizon=50, checkpoint=tmp_path / "copy").iterations <= 30
    )
