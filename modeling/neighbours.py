"""Which kind of FAISS index suits a set of vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

EXACT_UP_TO = 8192
PROBES = 16


def build_faiss(vectors: NDArray) -> Any:
    """A squared-L2 index in fp16: exhaustive for a small set, and clustered for a large one."""
    import faiss

    vectors = np.ascontiguousarray(vectors, np.float32)
    count, width = vectors.shape
    clusters = 0 if count <= EXACT_UP_TO else round(1.5 * count**0.5)
    index: Any = faiss.index_factory(width, f"IVF{clusters},SQfp16" if clusters else "SQfp16")
    if clusters:
        index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 8, 64, PROBES
    index.train(vectors)
    index.add(vectors)
    return index
