"""Densities as a plot: a dot for each group, and a line for its interval."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

from ..files.disk import drafting
from .stats import Density

MAX_GROUPS = 40
_COLOUR = "#b36b00"
_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
)


def plot_densities(densities: Sequence[Density], path: Path, title: str, unit: str) -> None:
    """Save the plot in the format of the path's extension. Of very many groups, it shows the largest."""
    largest = set(sorted(densities, key=lambda density: -density.size)[:MAX_GROUPS])
    shown = [density for density in densities if density in largest]
    if len(shown) < len(densities):
        title += f": the {len(shown)} largest of {len(densities):,} groups"
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(font for font in _CHINESE_FONTS if font in installed)]
    with rc_context({"font.family": fonts, "text.parse_math": False}):  # "$5 to $10" is a group, not a formula
        figure = Figure(figsize=(7, 1.3 + 0.45 * len(shown)), dpi=200, layout="constrained")
        axes = figure.subplots()
        for row, density in enumerate(shown):
            if density.low is not None and density.high is not None:
                axes.hlines(row, density.low, density.high, color=_COLOUR, alpha=0.45, linewidth=4)
            if density.per_100 is not None:
                axes.plot(density.per_100, row, "o", color=_COLOUR, clip_on=False, zorder=3)
                above = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center", "fontsize": 8}
                axes.annotate(f"{density.per_100:.1f}", (density.per_100, row), **above)  # type: ignore[arg-type]
        axes.set_yticks(range(len(shown)), list(map(_label, shown)))
        axes.set(xlim=(0, None), ylim=(max(1, len(shown)) - 0.5, -0.7))
        axes.set_xlabel(f"Metaphors per 100 {unit}, with 95% intervals (n: documents)")
        axes.set_title(title, loc="left", fontweight="bold")
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(axis="y", length=0, pad=8)
        axes.grid(axis="x", alpha=0.25)
        with drafting(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower())


def _label(density: Density) -> str:
    name = " ".join(density.name.split())
    return f"{name[:39] + '…' if len(name) > 40 else name} (n = {density.documents:,})"
