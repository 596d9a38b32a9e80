"""The mpi back end, under a real mpiexec."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import random_model
from command import run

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


def test_the_command_reads_a_saved_model_in_blocks(tmp_path):
    model = random_model(301, 3, 3, terminals=9).with_settings(start=5)
    bw.save(model, tmp_path / "model.npz")
    arguments = ["solve", tmp_path / "model.npz", "--gamma", 0.9, "--backend", "mpi"]
    ran = launch(3, "-m", "bellwork", *arguments, "--json", "-o", tmp_path / "solved.npz")
    found, expected = json.loads(ran.stdout), run(*arguments[:-2], "--json").json
    assert found["policy"] == expected["policy"] and found["path"] == expected["path"]
    assert found["q"]["300"] == {} and found["q"]["7"] == pytest.approx(
        expected["q"]["7"], abs=1e-6
    )
    saved = bw.load(tmp_path / "solved.npz")
    assert saved.values.tolist() == list(found["values"].values())
    assert bw.solve(saved.model, gamma=0.9).start_value == expected["start_value"]
    assert "301 states, 9 terminal" in launch(2, "-m", "bellwork", *arguments).stdout


@pytest.mark.parametrize(
    "flags", [["nothing.npz"], ["fire", "--gamma", 1], ["fire", "--gama", 1]], ids=str
)
def test_the_command_fails_with_one_message(flags):
    ran = launch(3, "-m", "bellwork", "solve", *flags, "--backend", "mpi")
    assert ran.returncode == 2 and ran.stderr.lower().count("error:") == 1


@pytest.mark.parametrize("options", [{"gamma": 1}, {"average": True}, {"exact": True}], ids=str)
def test_other_criteria_are_refused(options):
    with pytest.raises(bw.ModelError, match="discounted and finite-horizon"):
        bw.solve(bw.load("fire"), backend="mpi", **options)
