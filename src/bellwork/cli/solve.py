"""`bellwork solve`."""

import contextlib
from pathlib import Path

import click

from bellwork.cli import console
from bellwork.cli.request import Request, digits_option, json_option, output_option, takes_request
from bellwork.draw.text import report
from bellwork.errors import ModelError
from bellwork.solving.solution import Solution


@click.command()
@click.option("--q", is_flag=True, help="Print the Q-table too.")
@json_option
@output_option("Also write the values, policy, ties and Q to a .csv, .xlsx, .json or .npz.")
@digits_option
@takes_request()
def solve(
    request: Request, q: bool, as_json: bool, output: Path | None, digits: int | None
) -> None:
    """Find the optimal values, the policy and the path.

    SOURCE is an example's name, or a model's file.
    """
    solution = _solve_and_save(request, output) if output else request.solve()
    if as_json:
        from bellwork.formats.jsonfile import solution_json

        console.write_bytes(solution_json(solution))
    else:
        print(report(solution, q=q, digits=digits, colour=console.wants_colour()))


def _solve_and_save(request: Request, output: Path) -> Solution:
    from bellwork.formats.saving import check_destination, save

    with contextlib.suppress(OSError):  # unless both are files
        if output.expanduser().samefile(Path(request.source).expanduser()):
            raise ModelError(f"{output}: This would overwrite the model. Give -o another name.")
    check_destination(output)
    check_destination(output, request.model)
    solution = request.solve()
    save(solution, output)
    console.note(f"Wrote {output}")
    return solution
