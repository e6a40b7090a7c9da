"""Training the Chinese selector and extractor, and evaluating the Chinese task."""
