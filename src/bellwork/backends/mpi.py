"""Each rank of an MPI job sweeps its own block of states."""

import numpy as np

from bellwork.arrays import Floats, Integers, frozen
from bellwork.backends.block_problem import BlockProblem
from bellwork.backends.ranks import Ranks, job
from bellwork.errors import ModelError
from bellwork.kernels.table import Table
from bellwork.model.base import Defaults, Dynamics, Model
from bellwork.model.blocks import Blocks
from bellwork.solving.answer import Answer, Question
from bellwork.solving.checkpoint import fingerprint
from bellwork.solving.driver import Run
from bellwork.solving.finite import ROUNDING_LIMITED, conclude, iterate, residual_bound, tie_window
from bellwork.solving.horizon import Induction, induct


def answer_with_ranks(model: Model, criterion: Defaults, guess: Floats | None, run: Run) -> Answer:
    with job() as ranks:
        size = model.size if isinstance(model, Blocks) else ranks.together(lambda: model.table.size)
        if len(set(ranks.world.allgather((size, criterion, run.tol)))) > 1:
            raise ModelError(
                "The ranks were given different models or settings. Give each the same."
            )
        edges = np.array([size * rank // ranks.count for rank in range(ranks.count + 1)])
        begin, end = edges[ranks.number : ranks.number + 2].tolist()
        block = ranks.together(lambda: _block(model, begin, end))
        if checkpoint := run.checkpoint:
            whole = (
                _summed(ranks, block.table, begin)
                if isinstance(model, Blocks)
                else fingerprint(model.table)
            )
            ranks.together(lambda: checkpoint.open(whole))
        table = (
            block.table.with_rewards(0 - block.table.reward) if criterion.minimize else block.table
        )
        gamma = 1.0 if criterion.gamma is None else criterion.gamma
        problem = BlockProblem(
            ranks, edges, table, gamma, block.cancelled, isinstance(model, Blocks)
        )
        if isinstance(model, Blocks):
            return _answer_in_blocks(problem, block.action, criterion.horizon, guess, run)
        question = Question.of(model, criterion, exact=False)
        return _answer_whole(question, problem, criterion.horizon, guess, run)


def _block(model: Model, begin: int, end: int) -> Dynamics:
    """The actions are right only for a model in blocks, and needed only then."""
    if isinstance(model, Blocks):
        return model.block(begin, end)._replace(paid=None)
    whole = model.table
    if whole.is_shared:
        return model.dynamics._replace(table=whole.written_out(np.arange(begin, end))[0])
    first_pair = whole.first_pair[begin : end + 1]
    first_outcome = whole.first_outcome[first_pair[0] : first_pair[-1] + 1]
    outcomes = slice(first_outcome[0], first_outcome[-1])
    table = Table.of(
        first_pair - first_pair[0],
        first_outcome - first_outcome[0],
        whole.successor[outcomes],
        whole.probability[outcomes],
        whole.reward[first_pair[0] : first_pair[-1]],
    )
    return model.dynamics._replace(table=table)


def _summed(ranks: Ranks, table: Table, begin: int) -> int:
    counts = ranks.world.allgather((len(table.reward), len(table.successor)))[: ranks.number]
    pairs, outcomes = (sum(count[which] for count in counts) for which in (0, 1))
    return sum(ranks.world.allgather(fingerprint(table, (begin, pairs, outcomes))))


def _answer_whole(
    question: Question, block: BlockProblem, horizon: int | None, guess: Floats | None, run: Run
) -> Answer:
    """Share the sweeps, and finish as one process would: every rank holds the model."""
    if horizon is not None:
        values, ahead, bound = induct(block, horizon, run)
        both = block.everywhere(values), block.everywhere(ahead)
        return Induction(question, horizon).answer(*both, bound, horizon)
    values, residual = iterate(block, guess, run)
    problem, run.checkpoint = question.problem(), None
    problem.greedy = block.everywhere(block.greedy)
    proof = conclude(problem, block.everywhere(values), residual, run)
    return Answer(proof.values, proof.error_bound, proof.policy)


def _answer_in_blocks(
    problem: BlockProblem, action: Integers, horizon: int | None, guess: Floats | None, run: Run
) -> Answer:
    if horizon is None:
        values, residual = iterate(problem, guess, run)
        ahead, bound = None, residual_bound(problem, residual)
        if bound > max(run.tol, ROUNDING_LIMITED * residual.scale):
            raise run.failure("Float64 gets no further on this back end", "Raise tol.")
        places = problem.policy(values, tie_window(problem, residual))
    else:
        values, later, bound = induct(problem, horizon, run)
        ahead = problem.everywhere(later)
        places = problem.greedy if horizon else np.full(problem.size, -1, np.int32)
    chosen = np.where(places < 0, -1, problem.table.first_pair[:-1] + places)
    policy = frozen(problem.everywhere(np.append(action, np.int32(-1))[chosen]))
    all_places = problem.everywhere(places)
    return Answer(problem.everywhere(values), bound, lambda: all_places, ahead, actions=policy)
