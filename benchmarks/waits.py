"""Everything else that users wait for: indexes, training, the similarity matrix, evaluation and LLMs."""

import os
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from accelerate import Accelerator
from common import TROPEKIT, process, seconds, sentences, show

from tropekit import LocalChat, MelBertForMetaphorDetection, OpenAIChat, bundled, pipeline
from tropekit.corpus.english import BENCHMARKS
from tropekit.corpus.parses import Parse
from tropekit.pipelines.detection.datastore import build_datastore
from tropekit.training.detection.melbert import fit_melbert
from tropekit.training.laida.likeness import positives, profiles
from tropekit.training.loop import Schedule

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback import completion, serving

LOCAL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLY_SECONDS = 0.25


def training(words: int) -> None:
    """Building an index, and LoRA training with and without int8 and the frozen layers' memory."""
    rows = random.Random(0).sample(list(BENCHMARKS["vua18"]["dev"]()), words // 100)
    total, scorer = sum(len(row["words"]) for row in rows), pipeline("metaphor-detection").scorer()
    show("building an index", f"{total / seconds(lambda: build_datastore(scorer, rows)):,.0f} tokens/s")

    def train() -> float:
        model = MelBertForMetaphorDetection.from_pretrained(bundled())
        with tempfile.TemporaryDirectory() as folder:
            return seconds(lambda: fit_melbert(model, rows, [], Schedule(), 32, Path(folder, "run"), Accelerator()))

    ours = train()
    with (
        patch("tropekit.training.adaptation.supports_int8", return_value=False),
        patch("tropekit.training.frozen.CAPACITY", 0),
    ):
        plain = train()
    figure = f"{3 * total / ours:,.0f} tokens/s against {3 * total / plain:,.0f}"
    show("three epochs of training, against plain float32 LoRA", figure, plain / ours)


def similarity(words: int) -> None:
    """LaiDA's equation 1 between all pairs of random parses of 20 words."""
    rng, labels = random.Random(0), [str(number) for number in range(30)]
    for count in (256, 10_000):
        parses = [
            Parse(
                "",
                rng.choices(labels, k=20),
                [rng.randrange(word or 1) for word in range(20)],
                rng.choices(labels, k=20),
            )
            for _ in range(count)
        ]
        taken = seconds(lambda: positives(profiles(parses)))  # noqa: B023
        show(f"the similarity matrix of {count:,} sentences", f"{taken:.2f} s")


def evaluation(words: int) -> None:
    """The whole command, with its bootstrap intervals."""
    show("`tropekit evaluate english-dev`", f"{process(*TROPEKIT, 'evaluate', 'english-dev')[0]:.1f} s")


def llms(words: int) -> None:
    """Sixteen prompts that share their instructions: together, against one at a time."""
    instructions = {"role": "system", "content": " ".join(sentences(250))}
    prompts = [[instructions, {"role": "user", "content": text}] for text in sentences(900)[-16:]]

    def respond(request: object) -> object:
        time.sleep(REPLY_SECONDS)
        return completion("Yes.")

    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, TROPEKIT_CACHE=cache),
        serving(respond) as server,
    ):
        llms = {
            "a local LLM (135M)": LocalChat(LOCAL_LLM),
            f"a stand-in server that takes {REPLY_SECONDS} s a reply": OpenAIChat("stand-in", server.url),
        }
        for name, llm in llms.items():
            ask = partial(llm.complete, max_tokens=12)
            ask(prompts[:1])
            together = seconds(partial(ask, prompts, run=1))
            singly = sum(seconds(partial(ask, [prompt], run=2)) for prompt in prompts)
            show(f"16 prompts to {name}", f"{together:.1f} s against {singly:.1f} s singly", singly / together)
