"""LaiDA's four modules: preprocessing, pre-training, the linguistic encoder and fine-tuning."""
