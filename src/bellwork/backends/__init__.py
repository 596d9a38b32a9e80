"""Solving beyond one process. A back end is a `Problem` that sweeps elsewhere."""

from bellwork.arrays import Floats
from bellwork.errors import ModelError, import_extra, suggestion
from bellwork.model.base import Defaults, Model
from bellwork.solving.answer import Answer
from bellwork.solving.driver import Run
from bellwork.solving.methods.auto import auto
from bellwork.solving.methods.sweeping import modified_policy_iteration, value_iteration

BACKENDS = ("cpu", "mpi")


def answer_on(
    backend: str, model: Model, criterion: Defaults, exact: bool, guess: Floats | None, run: Run
) -> Answer:
    """Refuse what the back end cannot do, settle on its method, and hand over."""
    if backend not in BACKENDS:
        hint = suggestion(backend, BACKENDS) or f" They are {', '.join(BACKENDS)}."
        raise ModelError(f"There is no back end {backend!r}.{hint}")
    is_total = criterion.gamma == 1 and criterion.horizon is None
    if exact or criterion.average or is_total:
        asked = "exact answers" if exact else "average reward" if criterion.average else "gamma = 1"
        raise ModelError(
            f"The {backend} back end solves discounted and finite-horizon models in floats. "
            f"For {asked}, leave out backend."
        )
    run.is_method_named = True
    if run.method is auto:
        run.method = modified_policy_iteration
    if run.method not in (modified_policy_iteration, value_iteration):
        raise ModelError(
            f"The {backend} back end has the methods auto, value_iteration and "
            "modified_policy_iteration."
        )
    import_extra("mpi4py", "mpi")
    from bellwork.backends.mpi import answer_with_ranks

    return answer_with_ranks(model, criterion, guess, run)
