"""LaiDA's equation 1: how alike two sentences are around their central words, by part of speech and dependency.

A count of matches is a dot product of one-hot vectors. So each sentence becomes one vector, its profile, and the
similarities of all pairs are one matrix product.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...corpus.parses import Parse

SIGMA = 2.0
REACH = 10  # words from the centre; further out, a weight is below one in a million
POSITIVE_SHARE = 0.2


def feature_matrix(parse: Parse, codes: dict[str, int]) -> NDArray:
    """F (words, words, 2): the part-of-speech matrix P and the dependency matrix D, 0 where words are unrelated.

    `P[a, b]` is b's part of speech, also for `a == b`. `D[a, b]` is their relation, marked if b is the head.
    `codes` numbers the labels, and gains those that it lacks.
    """

    def coded(labels: Sequence[str]) -> NDArray:
        return np.array([codes.setdefault(label, len(codes) + 1) for label in labels])

    words, heads, tags = np.arange(len(parse.heads)), np.array(parse.heads), coded(parse.tags)
    p, d = np.zeros((2, len(words), len(words)), int)
    p[heads, words], p[words, heads], p[words, words] = tags, tags[heads], tags
    d[heads, words], d[words, heads] = coded(parse.relations), coded([f"^{name}" for name in parse.relations])
    d[words, words] = 0
    return np.stack([p, d], axis=-1)


def central_words(features: NDArray) -> NDArray:
    """The words with the most dependency relations."""
    relations = np.count_nonzero(features[..., 1], axis=1)
    return np.flatnonzero(relations == relations.max())


def profiles(parses: Sequence[Parse]) -> Tensor:
    """Unit vectors (sentences, width) whose dot products are equation 1, from 0 to 1.

    Rows of F are lined up at their central words. The length of 1 makes every sentence its own best match, which the
    plain mean over several central words would not.
    """
    codes: dict[str, int] = {}
    owners, rows = [], []
    for owner, parse in enumerate(parses):
        features = feature_matrix(parse, codes)
        for centre in central_words(features):
            owners.append(owner)
            rows.append(np.pad(features[centre], ((REACH, REACH), (0, 0)))[centre : centre + 2 * REACH + 1].ravel())
    offsets = np.arange(-REACH, REACH + 1).repeat(2)
    weights = np.exp(-(offsets**2) / (2 * SIGMA**2))
    # One column for each label that occurs at each place.
    labels, columns = np.unique(np.stack(rows) * len(offsets) + np.arange(len(offsets)), return_inverse=True)
    vectors = np.zeros((len(parses), len(labels)), np.float32)
    np.add.at(vectors, (np.array(owners)[:, None], columns.reshape(len(rows), -1)), np.sqrt(weights))
    return torch.nn.functional.normalize(torch.from_numpy(vectors), dim=1)


def positives(batch: Tensor) -> Tensor:
    """For profiles (B, width), a mask (B, B) of each sentence's most similar fifth of the others."""
    similarity = (batch @ batch.T).fill_diagonal_(-1)
    nearest = similarity.topk(int(POSITIVE_SHARE * (len(batch) - 1))).indices
    return torch.zeros_like(similarity, dtype=torch.bool).scatter_(1, nearest, True)
