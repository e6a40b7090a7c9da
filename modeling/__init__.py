"""Models, their checkpoints, inference engines and the example index."""
