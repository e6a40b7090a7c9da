"""`tropekit stats`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .printing import aligned, say
from .study import add_results_options, open_results

_PLOTS = (".png", ".svg", ".pdf")


def add_arguments(parser: ArgumentParser) -> None:
    add_results_options(parser)
    parser.add_argument(
        "--by", action="append", default=[], metavar="COLUMN", help="a column of the input, or doc; may be repeated"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="TABLE", help="save the table: csv, xlsx, tsv and so on")
    parser.add_argument("--plot", type=Path, metavar="PICTURE", help="save a plot: png, svg or pdf")
    parser.add_argument("--seed", type=int, default=0, help="of the resampling (default 0)")


def run(args: Namespace) -> None:
    from ..corpus.files.tables import write_table
    from ..corpus.study.stats import density_by, group_columns, unit_of

    results, pos = open_results(args)
    if args.plot and args.plot.suffix.lower() not in _PLOTS:
        raise ValueError(f"A plot's name ends in {', '.join(_PLOTS)}. Got {args.plot.name}.")
    if args.output:
        _check_output(args.output)
    by, unit = group_columns(results, args.by), unit_of(results)
    densities = density_by(results, by, pos, args.seed)

    figures = ["documents", unit, "metaphors", "per_100", "low", "high"]
    columns = [*(f"input_{name}" if name in figures else name for name in by), *figures]
    rows = [[*density.group, *density[1:]] for density in densities]
    shown = [["(blank)" if cell == "" else cell for cell in row] for row in rows]
    print(aligned([columns, *shown], names=len(by)))
    scope = f" ({', '.join(pos)} only)" if pos else ""
    say(f"per_100: metaphors{scope} per 100 {unit}. low, high: its 95% interval, from resampling documents.")
    if any(density.low is None for density in densities):
        say("A group has no interval if it is one document, or if its documents all have the same density.")
    if results.run.failures:
        say(f"Not counted, because the run could not read them: {len(results.run.failures):,} of the inputs.")

    for path in filter(None, (args.output, args.plot)):
        path.parent.mkdir(parents=True, exist_ok=True)
    if args.output:
        write_table(args.output, (dict(zip(columns, row, strict=True)) for row in rows), columns)
    if args.plot:
        from ..corpus.study.stats_plot import plot_densities

        groups = f" by {' and '.join(by)}" if by else ""
        plot_densities(densities, args.plot, f"Metaphor density{scope}{groups}", unit)


def _check_output(path: Path) -> None:
    """A table of densities may replace another, but never an input, a result or a review sheet."""
    from ..corpus.files.tables import check_format, first_row

    check_format(path)
    if path.exists() and list(first_row(path))[-3:] != ["per_100", "low", "high"]:
        raise ValueError(f"{path} exists, and is not a table from `tropekit stats`. Choose another name.")
