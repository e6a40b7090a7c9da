"""Training stages, metrics and evaluation."""
