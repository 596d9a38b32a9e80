"""Sweeps, written out."""

from typing import TYPE_CHECKING

from bellwork.teach.layouts import values_block
from bellwork.teach.notation import Notation
from bellwork.teach.styles import Style

if TYPE_CHECKING:
    from bellwork.teach.sweeping import Sweeps


def sweep_blocks(sweeps: "Sweeps", style: Style) -> list[str]:
    write = Notation(sweeps.model, style)
    return [values_block(write, table, sweeps.changed(k)) for k, table in enumerate(sweeps.tables)]
