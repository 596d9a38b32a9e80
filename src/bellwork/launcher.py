"""This process's place in an MPI job, as far as is known without starting MPI."""

import os
import sys

LAST_WORDS = 32_749  # a message tag that other programs are unlikely to use

_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def is_first() -> bool:
    return next(filter(None, map(os.environ.get, _RANK_VARIABLES)), "0") == "0"


def has_company() -> bool:
    return next(filter(None, map(os.environ.get, _SIZE_VARIABLES)), "1") != "1"


def report_a_crash() -> None:
    """At an exit by exception, tell the next rank, which may be waiting to solve with this one.

    Only a rank that waits reads the message, so ranks that work apart carry on.
    """
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and hasattr(sys, "last_value") and mpi.Is_initialized() and not mpi.Is_finalized():
        world = mpi.COMM_WORLD
        if world.size > 1:
            world.Isend(b"", (world.rank + 1) % world.size, LAST_WORDS).Free()
