"""Whole commands, from start to exit."""

import csv
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from common import TROPEKIT, count_words, process, seconds, sentences, show
from english import BASE, SHORT

from tropekit import pipeline
from tropekit.cli import main
from tropekit.pipelines.runs.annotators import Annotator

SAME_WORK = """
import csv, sys, tropekit
tropekit.pipeline("metaphor-detection", sys.argv[2])([row["text"] for row in csv.DictReader(open(sys.argv[1]))])
"""


def startup(words: int) -> None:
    """`tropekit detect --text` against a script that loads the baseline and runs it on that sentence."""
    script = f"from transformers import pipeline; print(pipeline('token-classification', {BASE!r})({SHORT!r}))"
    baseline = min(process(sys.executable, "-c", script) for _ in range(3))
    ours = min(process(*TROPEKIT, "detect", "--text", SHORT) for _ in range(3))
    show("start-up", f"{ours[0]:.1f} s against {baseline[0]:.1f} s; peak {ours[1]:.2f} GB", baseline[0] / ours[0])


def study(words: int) -> None:
    """A spreadsheet of posts through `detect`, then the commands that need no model."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        posts, total = _write_posts(folder, 8 * words)
        script = process(sys.executable, "-c", SAME_WORK, posts, "melbert")
        command = process(*TROPEKIT, "detect", posts, "-o", folder / "out.csv")
        figure = f"{command[0]:.1f} s against {script[0]:.1f} s; peak {command[1]:.2f} GB"
        show(f"`tropekit detect` on {total:,} words, against a script on the pipeline", figure, script[0] / command[0])
        for name, *options in (
            ("stats", "--by", "group"),
            ("report", "-o", folder / "report.html"),
            ("review", "-o", folder / "sheet.xlsx"),
        ):
            show(f"`tropekit {name}` on that run", f"{process(*TROPEKIT, name, folder / 'out.csv', *options)[0]:.1f} s")


def files(words: int) -> None:
    """The share of a run, after start-up, that is not spent annotating: reading, the store, and writing."""
    inside, annotate = [], Annotator.__call__

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = annotate(*arguments)
        inside.append(time.perf_counter() - start)
        return result

    with tempfile.TemporaryDirectory() as name, patch.object(Annotator, "__call__", timed):
        posts, total = _write_posts(Path(name), 8 * words)
        with patch("tropekit.pipelines.factory.pipeline", return_value=pipeline("metaphor-detection", "fast")):
            whole = seconds(lambda: main(["detect", str(posts), "--all-words", "-o", f"{name}/out.csv"]))
    rest = whole - sum(inside)
    show(f"reading and writing, all of {total:,} words with `fast`", f"{rest:.2f} s of {whole:.1f} s", rest / whole)


def scale(words: int) -> None:
    """Time and memory from 100,000 to 1,000,000 words, with the `fast` model."""
    with tempfile.TemporaryDirectory() as name:
        small, large = (
            process(
                *TROPEKIT, "detect", _write_posts(Path(name), size)[0], "--model", "fast", "-o", f"{name}/{size}.csv"
            )
            for size in (100_000, 1_000_000)
        )
    show("1,000,000 against 100,000 words, time", f"{large[0]:.0f} s against {small[0]:.0f} s", large[0] / small[0])
    show("the same, peak memory", f"{large[1]:.2f} GB against {small[1]:.2f} GB", large[1] / small[1])


def _write_posts(folder: Path, words: int) -> tuple[Path, int]:
    texts, path = sentences(words), folder / f"posts-{words}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        posts = ((start % 4, " ".join(texts[start : start + 3])) for start in range(0, len(texts), 3))
        csv.writer(file).writerows([("group", "text"), *posts])
    return path, count_words(texts)
