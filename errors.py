"""Errors whose message is meant for the user. Bad input is a plain `ValueError`."""


class TropekitError(Exception):
    """Not a `ValueError`, `OSError` or `RuntimeError`, which `transformers.pipeline` would bury in tracebacks."""


class CheckpointError(TropekitError):
    """A saved model or index cannot be used."""
