"""English text to MelBERT's scores, and the `metaphor-detection` task around them."""
