"""`tropekit evaluate nlpcc2024` and `tropekit evaluate similes`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from typing import Any

from ..pipelines.components import RETRIEVAL_MODES

LABELS = {
    "accuracy": "accuracy",
    "tenor_accuracy": "  tenor",
    "vehicle_accuracy": "  vehicle",
    "ground_accuracy": "  ground",
    "unreadable": "unreadable replies, counted wrong",
    "accuracy_longest_option": "options only: the longest",
    "accuracy_options_only": "options only: sentence withheld",
    "accuracy_without_judge": "accuracy without the judge",
    "pair": "tenor and vehicle extracted",
    "pair_exact": "tenor and vehicle extracted exactly",
    **{role: f"  {role}" for role in ("tenor", "vehicle", "ground")},
    **{f"{role}_exact": f"  {role}" for role in ("tenor", "vehicle", "ground")},
    "any_found": "any metaphor found",
    "literal_empty": "literal sentences that give []",
    "similes_found": "similes found",
}


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("nlpcc2024")
    group.add_argument("--extract", action="store_true", help="withhold the options, and score what is extracted")
    group.add_argument(
        "--retrieval",
        choices=RETRIEVAL_MODES,
        help="how the LLM's examples are found (default: as its adapter was trained, or gat); none is zero-shot",
    )
    group.add_argument("--hint", action="store_true", help="show the LLM the selector's confidences")


def run(args: Namespace) -> None:
    dataset, split = args.dataset, args.split or "test"
    extract = args.extract or args.dataset != "nlpcc2024"
    _check(args, extract)

    from ..corpus.chinese import read_corpus
    from ..pipelines.components.laida import as_chooser
    from ..pipelines.factory import pipeline
    from ..training.components.evaluation import PUBLISHED, evaluate, stored_results, trained_on
    from ..training.sampling import sample

    gold = sample(read_corpus(dataset, split), args.limit, args.seed)
    if args.dry_run:
        calls = {"dataset": dataset, "n": len(gold), "calls": 0 if extract else 2 * len(gold)}
        print(json.dumps(calls) if args.json else f"At most {calls['calls']:,} LLM calls. Cached replies cost none.")
        return
    chooser = as_chooser(args.llm, args.base_url) if args.llm else None
    keywords = {"llm": chooser, "examples": args.examples, "retrieval": args.retrieval, "hint": args.hint}
    pipe = pipeline("metaphor-components", args.model, dtype=args.dtype, **keywords)

    # Without a hint, the selector has no part in an LLM's answers.
    answerer = chooser.adapter if chooser else pipe.model
    own = answerer.facts if answerer else {}
    used = [own, pipe.model.facts] if args.hint else [own]
    data = list(dict.fromkeys(name for facts in used for name in facts.get("data", [])))
    if any(trained_on(facts, dataset, split) for facts in used):
        seen = f"The model was trained on the {split} split of {dataset}, so a score there would mean nothing"
        if args.hint or not (results := stored_results(own, dataset, split)):
            raise ValueError(f"{seen}, and no out-of-fold results are saved for it. Use --split test.")
        print(f"{seen}. These are the out-of-fold results saved with it.", file=sys.stderr)
    else:
        metrics = {name: round(100 * share, 2) for name, share in evaluate(pipe, dataset, gold, extract).items()}
        results = [{"dataset": dataset, "split": split, "n": len(gold), "metrics": metrics}]
    published = {} if extract else PUBLISHED
    if args.json:
        print(json.dumps({"results": results, "trained_on": data, "published_test_accuracy": published}))
    else:
        print(*_lines(results, data, published), sep="\n")


def _check(args: Namespace, extract: bool) -> None:
    """Refuse options that would be ignored."""
    if args.method or args.preset or args.unreadable or args.typed or args.runs > 1:
        raise ValueError("--method, --preset, --unreadable, --typed and --runs are for the English sets.")
    if args.llm and extract:
        raise ValueError("An LLM only chooses among options. Leave out --llm to score extraction.")
    if not args.llm and (args.hint or args.retrieval or args.examples or args.base_url):
        raise ValueError("--hint, --retrieval, --examples and --base-url say how an LLM is asked. Add --llm.")


def _lines(results: list[Any], data: list[str], published: Mapping[str, float]) -> Iterator[str]:
    for result in results:
        yield f"{result['dataset']} ({result['split']}), n = {result['n']:,}, in percent"
        metrics = result["metrics"]
        for name, value in metrics.items():
            if not name.endswith(("_low", "_high")) and (value or name != "unreadable"):
                low, high = metrics.get(f"{name}_low"), metrics.get(f"{name}_high")
                interval = "" if low is None else f"  (95% interval {low:.1f} to {high:.1f})"
                yield f"  {LABELS.get(name, name.replace('errors_', 'share of errors: ')):<38}{value:6.1f}{interval}"
    yield f"Trained on: {', '.join(data) or 'not recorded'}"
    if published:
        yield "\nThe LaiDA paper's accuracies on the test split (Liu et al. 2024), not measured here"
        yield from (f"  {method:<38}{accuracy:6g}" for method, accuracy in published.items())
