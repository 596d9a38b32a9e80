"""Spread value outwards through a deterministic model, best states first."""

import math

from bellwork.arrays import Flags, Floats, Integers
from bellwork.kernels.backup import discounted, greater
from bellwork.kernels.incoming import Incoming, links_into, source_of
from bellwork.kernels.runtime import Kernel, inline, prefetch
from bellwork.kernels.table import Table


@inline
def _look_ahead(table: Table, incoming: Incoming, front: Integers, place: int) -> None:
    """The front lies scattered; fetch each level of its links a little in advance."""
    prefetch(incoming.first_link, front[place + 8])
    link = incoming.first_link[front[place + 5]]
    prefetch(incoming.source, link)
    prefetch(incoming.pair, link)
    first, end = links_into(incoming, front[place + 2])
    if first < end:
        prefetch(table.reward, incoming.pair[first])
        prefetch(table.reward, incoming.pair[end - 1])


@Kernel
def spread(
    table: Table,
    incoming: Incoming,
    gamma: float,
    step_reward: float,
    values: Floats,
    queued: Flags,
    front: Integers,
    behind: Integers,
    count: int,
    budget: int,
) -> int:
    """Dijkstra's method in rounds, from values that are too low. Returns the size of the front.

    A round offers each state within one step's reward of the best in the front to the states that
    lead to it. A state that improves rejoins the front, so the order affects only the speed.
    """
    cutoff = -math.inf
    while count and budget > 0:
        budget -= count
        kept, top = 0, -math.inf
        for place in range(count):
            if not len(table.pattern) and place + 8 < count:
                _look_ahead(table, incoming, front, place)
            target = front[place]
            value = values[target]
            if value < cutoff:
                behind[kept] = target
                kept, top = kept + 1, greater(top, value)
                continue
            queued[target] = False
            first, end = links_into(incoming, target)
            for link in range(first, end):
                state = source_of(incoming, target, link)
                offer = discounted(table.reward[incoming.pair[link]], gamma, value)
                if offer > values[state]:
                    values[state], top = offer, greater(top, offer)
                    if not queued[state]:
                        queued[state], behind[kept] = True, state
                        kept += 1
        for place in range(kept):
            front[place] = behind[place]
        count, cutoff = kept, min(top, discounted(step_reward, gamma, top))
    return count
