"""What `tropekit detect` and `tropekit components` share. Everything is checked before the model is loaded."""

import io
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import Any

from ..corpus.files.disk import CHINESE, ENGLISH, check_encoding, mended
from ..corpus.files.inputs import STANDARD_INPUT, Inputs, Reading, Say, check_not_input, find_files, read_documents
from ..corpus.scripts import require_chinese, require_english
from ..corpus.study.annotated import DETECTION, Document, Run
from ..corpus.study.rows import Layout
from ..corpus.study.terminal import print_highlighted, print_tsv
from ..corpus.words import check_length
from ..pipelines.runs.processes import Processes
from . import printing

SOME_FAILED = 3  # the exit status when the output is complete but for documents that could not be read
_NAMED_FAILURES = 100


def add_shared_arguments(parser: ArgumentParser, formats: str, legacy: str) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files and folders; - or none for stdin")
    parser.add_argument("--text", help="a text to annotate, in place of files")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help=f"a file ending in {formats}")
    parser.add_argument("--explain", action="store_true", help="add the evidence for each row")
    files = parser.add_argument_group("reading files")
    files.add_argument("--column", metavar="NAME", help="a table's text, if more than one column holds any")
    files.add_argument("--metadata", type=Path, metavar="TABLE", help="more columns for each file, joined on its name")
    files.add_argument(
        "--ignore", type=_pattern, action="append", default=[], metavar="REGEX", help="text to pass over"
    )
    files.add_argument("--encoding", help=f"if not UTF-8, UTF-16 or {legacy}")
    model = parser.add_argument_group("the model")
    model.add_argument("--model", help="a bundled model's name, a folder or a Hub id")
    model.add_argument("--threshold", type=_probability, help="the least score of a metaphor (default: the model's)")
    model.add_argument("--examples", help="the index that explanations draw on: a name, a folder or a Hub id")
    model.add_argument("--dtype", choices=["auto", "int8", "float16", "bfloat16", "float32"], help="default: auto")
    model.add_argument("--device", type=_device, help="cpu, cuda, cuda:1, mps (default: a GPU if there is one)")


def annotate(args: Namespace, run: Run, prepare: Callable[[Say], tuple[dict[str, Any], int]] | None = None) -> int:
    """Do a run. `prepare` gives further keywords for the pipeline, and how many words an LLM may be asked about."""
    processes = Processes()
    say: Say = printing.say if processes.is_main else lambda _: None
    files = _checked_files(args, run.task, processes, say)
    run.options |= {name: getattr(args, name) for name in ("explain", "examples") if getattr(args, name)}
    # Beside the output there must be room for the text anyway, and a folder that cannot be written to shows at once.
    with TemporaryFile(dir=args.output.parent) if args.output else SpooledTemporaryFile(1 << 22) as spool:
        inputs = _read(args, run.task, files, Inputs(spool), say)
        run.columns, run.failures = inputs.columns, inputs.failures

        from ..pipelines.factory import TASKS, pipeline
        from ..pipelines.runs.annotators import Annotator
        from ..pipelines.runs.job import Job

        keywords, llm_words = prepare(say) if prepare else ({}, 0)
        keywords |= {name: getattr(args, name) for name in ("explain", "examples", "threshold", "dtype")}
        pipe = pipeline(run.task, args.model, device=processes.device(args.device), **keywords)
        for_person = not args.output and sys.stdout.isatty()
        annotator = Annotator(pipe, lemmas=not for_person)
        run.model, run.fingerprint = args.model or TASKS[run.task][1], pipe.model.fingerprint
        run.threshold = pipe.threshold()
        job = Job(inputs, annotator, run, llm_words, printing.say)
        if args.output:
            job.save(args.output, _settings(args, run), processes)
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding=None if for_person else "utf-8", errors="replace")
            show = partial(print_highlighted, named=inputs.count > 1) if for_person else print_tsv
            show(job.stream(progress=not for_person), Layout(run), sys.stdout)
    if not (run.failures and processes.is_main):
        return 0
    say(f"{len(run.failures):,} document(s) were left out. The first: {run.failures[0]}")
    return SOME_FAILED


def _checked_files(args: Namespace, task: str, processes: Processes, say: Say) -> dict[str, Path]:
    check_encoding(args.encoding)
    if args.text is not None and (args.paths or args.metadata):
        raise ValueError("Give either --text or files, not both.")
    if args.text is None and not args.paths and sys.stdin.isatty():
        raise ValueError("Name some files or folders, give --text, or pipe text in.")
    files = {} if args.text is not None else find_files(args.paths or [STANDARD_INPUT], args.metadata, say)
    if processes.count > 1 and (not args.output or STANDARD_INPUT in files.values()):
        raise ValueError("Several processes cannot share standard input or output. Name files, and an output with -o.")
    if args.output:
        from ..corpus.files.tables import first_row
        from ..corpus.study.outputs import check_output

        check_output(args.output, task)
        others = (args.metadata, getattr(args, "dictionary", None))
        check_not_input(args.output, [*files.values(), *map(Path, filter(None, others))])
        if (row := first_row(args.output)) and not row.keys() >= {"doc", "score"}:
            raise ValueError(f"{args.output} holds a table that no run wrote. Choose another name for the output.")
    return files


def _read(args: Namespace, task: str, files: dict[str, Path], inputs: Inputs, say: Say) -> Inputs:
    legacy, require = (ENGLISH, require_english) if task == DETECTION else (CHINESE, require_chinese)

    def check(text: str) -> None:
        check_length(text)
        require(text)

    reading = Reading(args.column, args.encoding, legacy, args.metadata)
    documents = read_documents(files, reading, say) if files else [Document("text", mended(args.text))]
    inputs.read(documents, args.ignore, check)
    if not inputs.count and len(inputs.failures) < 2:
        raise ValueError(inputs.failures[0] if inputs.failures else "There is no text in the input.")
    for failure in inputs.failures if inputs.count else inputs.failures[:_NAMED_FAILURES]:
        say(failure)
    if not inputs.count:
        raise ValueError(f"None of the {len(inputs.failures):,} documents could be read.")
    if not inputs.characters:
        say("The input is empty.")
    return inputs


def _settings(args: Namespace, run: Run) -> dict[str, Any]:
    """The options that change what is stored, with the state of any file that one names."""
    settings = {**run.options, "base_url": getattr(args, "base_url", None), "all_words": args.explain and run.all_words}
    for name in ("examples", "dictionary", "llm"):
        if settings.get(name) and (path := Path(settings[name])).exists():
            files = sorted(path.iterdir()) if path.is_dir() else [path]
            settings[name] = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return {f"--{name.replace('_', '-')}": value for name, value in settings.items()}


def _pattern(text: str) -> re.Pattern:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression ({error}); write ( as \\(") from None


def _probability(text: str) -> float:
    if not re.fullmatch(r"[01]|0?\.\d+|1\.0+", text):
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def _device(text: str) -> str:
    if not re.fullmatch(r"(cpu|cuda|mps|xpu|npu|hpu)(:\d+)?|\d+", text):
        raise ArgumentTypeError(f"{text!r} is not a device, such as cpu, cuda or cuda:1")
    return f"cuda:{text}" if text.isdigit() else text
