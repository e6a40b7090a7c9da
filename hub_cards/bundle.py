"""The models that come with the package. Each folder is laid out as its Hub repository would be."""

from pathlib import Path

BUNDLED = {
    "melbert": "melbert",
    "melbert-vua18": "melbert-vua18",
    "fast": "fast",
    "components": "components",
    "linguistic-encoder": "components/retriever",
}


def bundled(name: str = "melbert") -> Path:
    """The folder of a bundled model."""
    if name not in BUNDLED:
        raise ValueError(f"There is no bundled model named {name!r}. Choose from {', '.join(BUNDLED)}.")
    return Path(__file__).with_name("bundled") / BUNDLED[name]
