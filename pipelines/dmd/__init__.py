"""Asking an LLM whether a word is a metaphor: DMD, its ablations, and the prompting baselines."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..llm import LLM
from . import baselines, views
from .asking import Asker, Decision, Query

__all__ = ["METHODS", "Decision", "Method", "Query", "decide"]


class Method(NamedTuple):
    """A way to ask, the most LLM calls that it makes for a word, and what its queries must carry.

    One that needs senses also has the LLM write its reasoning steps: one more call, once.
    """

    ask: Callable[[Asker], list[Decision]]
    calls: int
    needs_examples: bool = False
    needs_senses: bool = False

    def most_calls(self, words: int) -> int:
        """The calls that so many words take if no reply is cached."""
        return words and words * self.calls + self.needs_senses


METHODS = {
    "dmd": Method(views.dmd, 3, needs_examples=True, needs_senses=True),
    "implicit": Method(views.implicit_only, 1, needs_examples=True),
    "explicit": Method(views.explicit_only, 1, needs_senses=True),
    "zero-shot": Method(baselines.zero_shot, 1),
    "chain-of-thought": Method(baselines.chain_of_thought, 1),
    "few-shot": Method(baselines.few_shot, 1),
    "plan-and-solve": Method(baselines.plan_and_solve, 1),
    "self-refine": Method(baselines.self_refine, 3),
    "self-consistency": Method(baselines.self_consistency, baselines.SAMPLES),
    "least-to-most": Method(baselines.least_to_most, baselines.SUBQUESTIONS + 2),
}


def method_named(name: str) -> Method:
    """One of `METHODS`."""
    if name not in METHODS:
        raise ValueError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def decide(llm: LLM, queries: Sequence[Query], method: str = "dmd", run: int = 0) -> list[Decision]:
    """A decision for each query. Each `run` has its own cached replies."""
    ask = method_named(method).ask
    return ask(Asker(llm, queries, run)) if queries else []
