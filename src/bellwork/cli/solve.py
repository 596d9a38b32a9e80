"""`bellwork solve`."""

from pathlib import Path

import click

from bellwork.cli import console
from bellwork.cli.request import Request, digits_option, json_option, output_option, takes_request
from bellwork.draw.text import report


@click.command()
@click.option("--q", is_flag=True, help="Print the Q-table too.")
@json_option
@output_option("Write everything to a file.")
@digits_option
@takes_request()
def solve(
    request: Request, q: bool, as_json: bool, output: Path | None, digits: int | None
) -> None:
    """Find the optimal values, the policy and the path.

    SOURCE is an example's name, or a model's file.
    """
    solution = request.solve()
    if as_json:
        from bellwork.formats.jsonfile import solution_json

        console.write_bytes(solution_json(solution))
    else:
        print(report(solution, q=q, digits=digits, colour=console.wants_colour()))
