"""Text, benchmarks and the files of a study. Nothing here knows a model."""
