"""`tropekit detect`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from ..corpus.files.inputs import Say
from ..corpus.study.annotated import DETECTION, Run, parts_of_speech
from .annotate import add_shared_arguments, annotate

LLM_WORDS = 200


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_arguments(parser, ".csv, .tsv, .xlsx, .jsonl, .parquet, .conll or .html", "Windows-1252")
    parser.add_argument("--all-words", action="store_true", help="a row for every word, not only the metaphors")
    parser.add_argument(
        "--pos",
        nargs="*",
        metavar="TAG",
        help="keep these parts of speech, or all; alone, nouns, verbs, adjectives and adverbs",
    )
    parser.add_argument("--dictionary", help="for explanations: wordnet (default), oxford, a file of senses, or none")
    llm = parser.add_argument_group("a second opinion from an LLM")
    llm.add_argument("--llm", metavar="NAME", help="a Hub id, a folder, or openai:MODEL")
    llm.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server; its key is in TROPEKIT_API_KEY")
    llm.add_argument("--method", help="dmd (default), implicit, explicit, or a prompting baseline")
    llm.add_argument(
        "--max-llm-words", type=int, metavar="N", help=f"the most words to ask about in the whole run ({LLM_WORDS})"
    )


def run(args: Namespace) -> int:
    options = {"dictionary": args.dictionary} if args.dictionary else {}
    if args.llm:
        words = LLM_WORDS if args.max_llm_words is None else args.max_llm_words
        if words < 0:
            raise ValueError("--max-llm-words cannot be negative.")
        options |= {"llm": args.llm, "method": args.method or "dmd", "max_llm_words": words}
    elif given := [name for name in ("base_url", "method", "max_llm_words") if getattr(args, name) is not None]:
        raise ValueError(f"--{given[0].replace('_', '-')} needs an LLM. Name one with --llm.")
    pos = [] if args.pos is None else parts_of_speech(args.pos)
    job = Run(DETECTION, options=options, all_words=args.all_words, pos=pos)
    return annotate(args, job, partial(_prepare, args, options))


def _prepare(args: Namespace, options: dict[str, Any], say: Say) -> tuple[dict[str, Any], int]:
    """The pipeline's keywords, and the LLM's budget in words."""
    keywords: dict[str, Any] = {"all_words": args.all_words}
    if args.dictionary:
        from ..pipelines.dictionaries import as_dictionary

        keywords["dictionary"] = False if args.dictionary == "none" else as_dictionary(args.dictionary)
    if not args.llm:
        return keywords, 0

    from ..pipelines.dmd import method_named
    from ..pipelines.llm import as_llm

    method, words = options["method"], options["max_llm_words"]
    calls = method_named(method).most_calls(words)
    keywords |= {"llm": as_llm(args.llm, args.base_url), "method": method}
    say(f"This run may make up to {calls:,} calls to {args.llm}, about {words:,} word(s) in all (--max-llm-words).")
    return keywords, words
