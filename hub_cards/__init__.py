"""Cards, publishing, and the bundled models."""
