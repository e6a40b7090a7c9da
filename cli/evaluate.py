"""`tropekit evaluate DATASET...`. The Chinese sets are handed to `evaluate_components`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..corpus.banks import ENGLISH_BANKS
from ..corpus.english import BENCHMARKS
from ..hub_cards.bundle import bundled
from ..pipelines.dmd import METHODS
from ..pipelines.llm import as_llm
from ..training.detection.published import MODEL
from . import evaluate_components
from .options import positive
from .printing import aligned
from .score_table import report

TABLES = {
    "table2": [MODEL, *(name for name in METHODS if name not in ("dmd", "implicit", "explicit")), "dmd"],
    "table3": ["zero-shot", "implicit", "explicit", "dmd"],
}
DEFAULTS = {"split": "test", "model": bundled(), "unreadable": "model"}
PAPER = {"model": bundled("melbert-vua18"), "examples": "vua18", "unreadable": "wrong"}
CHINESE = ("nlpcc2024", "similes")


def add_arguments(parser: ArgumentParser) -> None:
    names = ", ".join([*BENCHMARKS, *ENGLISH_BANKS, *CHINESE])
    parser.add_argument("datasets", nargs="+", metavar="DATASET", help=f"a labelled English file, or one of {names}")
    parser.add_argument("--model", help="a bundled name, a folder or a Hub id")
    parser.add_argument("--split", choices=["train", "dev", "test"], help="default: test")
    parser.add_argument("--dtype", help="int8, float16, bfloat16 or float32 (default: the fastest sound one)")
    parser.add_argument("--limit", type=positive, metavar="N", help="score a sample of N; in English, half metaphors")
    parser.add_argument("--seed", type=int, default=0, help="of that sample")
    parser.add_argument("--llm", metavar="NAME", help="a Hub id, a folder, or openai:MODEL")
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server; its key is TROPEKIT_API_KEY")
    parser.add_argument("--examples", metavar="INDEX", help="the examples in prompts: vua18, or an index")
    parser.add_argument("--dry-run", action="store_true", help="count the LLM calls, and make none")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")

    english = parser.add_argument_group("English")
    methods = [MODEL, *METHODS, *TABLES]
    english.add_argument(
        "--method",
        nargs="+",
        action="extend",
        choices=methods,
        metavar="NAME",
        help=f"any of {', '.join(methods)} (default: dmd with an LLM, else model)",
    )
    english.add_argument("--runs", type=positive, default=1, help="ask the LLM this many times, for mean and deviation")
    english.add_argument("--preset", choices=["paper"], help="the paper's settings, where no option says otherwise")
    english.add_argument("--typed", action="store_true", help="join each sentence's tokens as a person types them")
    english.add_argument("--num-examples", type=positive, default=8, metavar="K", help="neighbours (default: 8)")
    english.add_argument("--dictionary", default="wordnet", help="wordnet (default), oxford, none, or a file of senses")
    english.add_argument("--unreadable", choices=["model", "wrong"], help="what stands for an unreadable verdict")
    english.add_argument("--encoding", help="of a labelled file")
    evaluate_components.add_arguments(parser)


def run(args: Namespace) -> None:
    chinese = [name for name in args.datasets if name in CHINESE]
    if chinese and chinese != args.datasets:
        raise ValueError("English and Chinese sets need different models. Evaluate them in separate commands.")
    for name in chinese:
        evaluate_components.run(Namespace(**vars(args), dataset=name))
    if not chinese:
        defaults = DEFAULTS | PAPER if args.preset else DEFAULTS
        for name, default in defaults.items():
            if getattr(args, name) is None:
                setattr(args, name, default)
        _run_english(args)


def _run_english(args: Namespace) -> None:
    from ..training.detection.evaluation import Evaluation, Gold

    if args.extract or args.retrieval or args.hint:
        raise ValueError("--extract, --retrieval and --hint are for the Chinese sets.")
    chosen = args.method or ["dmd" if args.llm or args.dry_run else MODEL]
    methods = list(dict.fromkeys(method for name in chosen for method in TABLES.get(name, [name])))
    if not args.llm and not args.dry_run and (methods != [MODEL] or args.base_url):
        raise ValueError("That needs an LLM. Name one with --llm.")
    sets = [Gold.load(name, args.split, args.encoding) for name in args.datasets]
    sets = [gold.sample(args.limit, args.seed) if args.limit else gold for gold in sets]
    if args.dry_run:
        _count_calls(sets, methods, args)
        return

    from ..pipelines.dictionaries import as_dictionary
    from ..pipelines.factory import pipeline

    llm: Any = args.llm and as_llm(args.llm, args.base_url)
    dictionary = args.dictionary != "none" and as_dictionary(args.dictionary)
    options = {"examples": args.examples, "num_examples": args.num_examples, "dictionary": dictionary}
    pipe = pipeline("metaphor-detection", args.model, dtype=args.dtype, **options)
    everything: list[dict[str, Any]] = []
    for gold in sets:
        evaluation = Evaluation(pipe, gold, args.typed)
        results = [
            (evaluation.of_model() if name == MODEL else evaluation.of_llm(llm, name, args.runs, args.unreadable))
            | {"model": args.model.name if isinstance(args.model, Path) else args.model, "examples": args.examples}
            for name in methods
        ]
        if not args.json:
            print(f"\n{report(results)}" if everything else report(results), flush=True)
        everything += results
    if args.json:
        print(json.dumps({"results": everything}, indent=2))


def _count_calls(sets: Sequence[Any], methods: list[str], args: Namespace) -> None:
    rows = [
        {"dataset": gold.name, "method": method, "n": len(gold.places), "calls": gold.most_calls(method, args.runs)}
        for gold in sets
        for method in methods
    ]
    if args.json:
        print(json.dumps({"results": rows}, indent=2))
        return
    table = [[f"{row['dataset']}, {row['method']}", f"{row['n']:,}", f"{row['calls']:,}"] for row in rows]
    print(aligned([["", "n", "calls"], *table]))
    print(f"At most {sum(row['calls'] for row in rows):,} LLM calls in {args.runs} run(s). Cached replies cost none.")
