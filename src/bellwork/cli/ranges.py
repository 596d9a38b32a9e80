"""`bellwork ranges`."""

import click

from bellwork.cli import presenting
from bellwork.cli.request import Request, digits_option, json_option, takes_request
from bellwork.errors import ModelError
from bellwork.teach import intervals


@click.command()
@click.option("--step-reward", metavar="LOW:HIGH", help="A range, or one number; -3:0 unless set.")
@click.option("--gamma", metavar="LOW:HIGH", help="A range, or one number.")
@presenting.format_option
@json_option
@digits_option
@takes_request(without=("step_reward", "gamma", "tol", "method", "max_iterations"))
def ranges(
    request: Request,
    step_reward: str | None,
    gamma: str | None,
    form: str | None,
    as_json: bool,
    digits: int | None,
) -> None:
    """Find where the optimal policy changes as the step reward, or gamma, varies.

    In a model that is not a grid, the step reward is added to every reward.
    """
    presenting.refuse_both(form, as_json)
    step, discount = _setting("--step-reward", step_reward), _setting("--gamma", gamma)
    found = intervals.ranges(request.model, step, gamma=discount, **request.solver_options)
    presenting.present(found, form, digits, as_json)


def _setting(flag: str, text: str | None) -> str | float | None:
    if text is None or ":" in text:
        return text
    try:
        return float(text)
    except ValueError:
        raise ModelError(
            f"{flag} takes a range such as 0.5:0.9, or a number, not {text!r}."
        ) from None
