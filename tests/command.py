"""Run the command as a user would."""

import contextlib
import io
import json
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

from bellwork.cli import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=_refuse)


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


def run(*arguments):
    """In this process, which is quick."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.object(sys, "argv", ["bellwork", *map(str, arguments)]),
        mock.patch("bellwork.cli.console.logging"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
    return Ran(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def run_process(*arguments, **options):
    """In a process of its own."""
    command = [sys.executable, "-m", "bellwork", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    return Ran(done.returncode, done.stdout, done.stderr)
