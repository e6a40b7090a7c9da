"""Chinese text to tenor, vehicle and ground, and the `metaphor-components` task around them."""

RETRIEVAL_MODES = ("gat", "bert", "random", "fixed", "none")
