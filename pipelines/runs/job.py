"""A whole run over a user's documents: to a stream, or to a store that survives being interrupted."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ... import __version__
from ...corpus.files.inputs import Inputs, Say
from ...corpus.study.annotated import DETECTION, Document, Run, store_of
from ...corpus.study.chunks import Chunk, chunks_of
from .annotators import Annotator
from .processes import Processes


@dataclass
class Job:
    """What to annotate and with what. `llm_words` is the most that an LLM may be asked about in the whole run."""

    inputs: Inputs
    annotator: Annotator
    run: Run
    llm_words: int
    say: Say

    def stream(self, progress: bool) -> Iterator[Document]:
        """The documents, each as soon as it is annotated."""
        with _bar(self.inputs.characters, 0, progress) as bar:
            for chunk, llm_words in self._chunks(divide=False):
                documents, failures = self._annotate(chunk, llm_words)
                self.run.failures += failures
                yield from documents
                bar.update(chunk.characters)

    def save(self, output: Path, settings: dict[str, Any], processes: Processes) -> None:
        """Annotate whatever an earlier run with these `settings` left undone, then write the store and the output."""
        from filelock import FileLock, Timeout

        from ...corpus.study.unfinished import Unfinished

        pipe = self.annotator.pipe
        known = {"input": self.inputs.digest.hexdigest(), "model": self.run.fingerprint, "precision": pipe.precision}
        known |= {"threshold": self.run.threshold, "device": pipe.device.type, "version of tropekit": __version__}
        work = Unfinished(output, settings | known)
        with ExitStack() as stack:
            if processes.is_main:
                store_of(output).mkdir(exist_ok=True)
                try:
                    stack.enter_context(FileLock(store_of(output) / "run.lock", timeout=0))
                except Timeout:
                    raise ValueError(f"Another run is writing {output}. Wait for it, or choose another name.") from None
                if changes := work.changes():
                    self.say(f"Starting again, as this changed since the unfinished run: {', '.join(changes)}.")
                work.begin()
            processes.meet()
            if not work.folder.exists():
                raise ValueError("The processes must share the output's folder, and their inputs, model and precision.")
            try:
                count = self._work(work, processes)
                processes.part()
                if processes.is_main:
                    self._finish(work, count, output)
            except (KeyboardInterrupt, OSError):
                self.say("Stopped. The work so far is saved, and the same command will carry on from here.")
                raise

    def _work(self, work: Any, processes: Processes) -> int:
        """Do this process's share of the chunks, and return how many there are in all."""
        sizes = [chunk.characters for chunk, _ in self._chunks()]
        if processes.is_main and (saved := sum(size for number, size in enumerate(sizes) if number in work)):
            self.say(f"Carrying on an unfinished run from {saved / self.inputs.characters:.0%}.")
        share = range(processes.index, len(sizes), processes.count)
        done = sum(sizes[number] for number in share if number in work)
        with _bar(sum(sizes[number] for number in share), done, processes.is_main) as bar:
            for number, (chunk, llm_words) in enumerate(self._chunks()):
                if number in share and number not in work:
                    work.save(number, *self._annotate(chunk, llm_words))
                    bar.update(sizes[number])
        return len(sizes)

    def _finish(self, work: Any, count: int, output: Path) -> None:
        from ...corpus.study.outputs import write_output
        from ...corpus.study.results import Results

        refused = list(work.failures(count))
        self.run.failures += refused
        if len(refused) >= self.inputs.count:
            raise ValueError(f"No document could be annotated. {refused[0]}")
        results = Results.write(output, self.run, work.batches(count))
        applied, homeless = results.carry_corrections()
        write_output(results)
        work.discard()
        self.say(f"Wrote {output} for {len(results):,} document(s). The full results are in {results.path}.")
        if applied:
            self.say(f"{applied:,} merged correction(s) still apply.")
        if homeless:
            self.say(f"{homeless:,} merged correction(s) are for text that has changed or gone: kept, but not applied.")

    def _chunks(self, divide: bool = True) -> Iterator[tuple[Chunk, int]]:
        """Each chunk with its share of the LLM's words. Shares go by length, so they never add up to more."""
        size, total, done = self.annotator.pipe.group_characters, max(self.inputs.characters, 1), 0
        for chunk in chunks_of(self.inputs, size, divide and self.run.task == DETECTION):
            before, done = done, done + chunk.characters
            yield chunk, self.llm_words * done // total - self.llm_words * before // total

    def _annotate(self, chunk: Chunk, llm_words: int) -> tuple[list[Document], list[str]]:
        documents, failures = self.annotator(chunk, llm_words)
        for failure in failures:
            self.say(failure)
        return documents, failures


def _bar(total: int, done: int, shown: bool) -> tqdm:
    return tqdm(
        total=total,
        initial=done,
        disable=not shown,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        bar_format="{percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left",
    )
