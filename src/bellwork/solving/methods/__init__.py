"""The methods. Each is a generator that moves the values and reports to the driver."""

from bellwork.errors import ModelError, suggestion
from bellwork.solving.driver import Method
from bellwork.solving.methods.auto import auto
from bellwork.solving.methods.linear_programming import linear_programming
from bellwork.solving.methods.policy_iteration import policy_iteration
from bellwork.solving.methods.sweeping import (
    in_place,
    modified_policy_iteration,
    prioritised_sweeping,
    value_iteration,
)

METHODS: dict[str, Method] = {
    "auto": auto,
    "value_iteration": value_iteration,
    "in_place": in_place,
    "policy_iteration": policy_iteration,
    "modified_policy_iteration": modified_policy_iteration,
    "prioritised_sweeping": prioritised_sweeping,
    "linear_programming": linear_programming,
}

_OTHER_NAMES = {
    "vi": "value_iteration",
    "gauss_seidel": "in_place",
    "pi": "policy_iteration",
    "mpi": "modified_policy_iteration",
    "prioritized_sweeping": "prioritised_sweeping",
    "lp": "linear_programming",
}


def method_name(given: str) -> str:
    """The method's own name, however its words were joined."""
    name = str(given).strip().lower().replace("-", "_").replace(" ", "_")
    name = _OTHER_NAMES.get(name, name)
    if name not in METHODS:
        hint = suggestion(name, METHODS)
        raise ModelError(f"There is no method {given!r}.{hint} The methods: {', '.join(METHODS)}.")
    return name
