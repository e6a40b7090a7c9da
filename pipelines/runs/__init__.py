"""Either task over a user's documents, resumably and across processes."""
