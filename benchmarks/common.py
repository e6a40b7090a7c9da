"""Text to time on, clocks, and the table's rows."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from statistics import median

from tropekit.corpus.english import BENCHMARKS
from tropekit.corpus.words import as_typed, is_word, split_tokens

TROPEKIT = [sys.executable, "-m", "tropekit"]


@cache
def _all_sentences() -> list[str]:
    sentences = [as_typed(row["words"])[0] for row in BENCHMARKS["vua18"]["test"]()]
    random.Random(0).shuffle(sentences)
    return sentences


def sentences(words: int) -> list[str]:
    """About `words` words of VUA-18's test sentences, as a person types them; repeated beyond its 44,000."""
    chosen: list[str] = []
    while words > 0:
        chosen.append(_all_sentences()[len(chosen) % len(_all_sentences())])
        words -= count_words(chosen[-1:])
    return chosen


def count_words(texts: Sequence[str]) -> int:
    """Punctuation does not count."""
    return sum(is_word(token) for text in texts for token in split_tokens(text))


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def process(*command: object) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a command, from start to exit."""
    # A child's peak counts its parent's at the fork, so a small process in between starts it and reads its usage.
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", watcher, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, int(done.stdout) / (1e9 if os.uname().sysname == "Darwin" else 1e6)


def show(what: str, figure: str, ratio: float | None = None) -> None:
    """Print one row of the table."""
    print(f"| {what} | {figure} | {'' if ratio is None else f'{ratio:.2f}x'} |", flush=True)
