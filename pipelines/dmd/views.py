"""DMD, the dual-perspective framework, and its ablations."""

from weakref import WeakKeyDictionary

from ..llm import LLM
from ..templates import render
from .asking import Asker, Decision, decided_by
from .replies import View, read_list

STEP_COUNTS = range(3, 11)
_STEP_TOKENS = 240
_steps: WeakKeyDictionary[LLM, list[str]] = WeakKeyDictionary()


def dmd(ask: Asker) -> list[Decision]:
    """Two views of each word, and the same LLM as their judge."""
    implicit = implicit_view(ask)
    explicit = explicit_view(ask)
    judge = ask.views("dmd/judge", implicit=implicit, explicit=explicit)  # R_j, equation 9
    return decided_by("judge", implicit=implicit, explicit=explicit, judge=judge)


def implicit_only(ask: Asker) -> list[Decision]:
    return decided_by("implicit", implicit=implicit_view(ask))


def explicit_only(ask: Asker) -> list[Decision]:
    return decided_by("explicit", explicit=explicit_view(ask))


def implicit_view(ask: Asker) -> list[View]:
    """R_im, equation 7: the LLM sees the labelled words whose `h_T` is nearest."""
    return ask.views("dmd/implicit")


def explicit_view(ask: Asker) -> list[View]:
    """R_ex, equation 8: the LLM follows its own steps through MIP and SPV, with the word's dictionary senses."""
    return ask.views("dmd/explicit", steps=[reasoning_steps(ask)] * len(ask.queries))


def reasoning_steps(ask: Asker) -> list[str]:
    """The paper's X: steps that each LLM writes once from the two theories, or ours if its own cannot be read."""
    if ask.llm not in _steps:
        (reply,) = ask.llm.complete([render("dmd/write_steps")], max_tokens=_STEP_TOKENS, on_disk=ask.on_disk)
        written = read_list(reply)
        _steps[ask.llm] = written if len(written) in STEP_COUNTS else read_list(render("dmd/steps")[0]["content"])
    return _steps[ask.llm]
