"""From the encoder's pieces to the words or phrases that they spell."""

from torch import Tensor


def mean_of_pieces(hidden: Tensor, owners: Tensor, count: int) -> Tensor:
    """Piece vectors (B, T, hidden) averaged into (count, hidden). `owners` (B, T) is each one's row, or -1 for none."""
    rows = owners.flatten() + 1  # row 0 collects the pieces with no owner
    sums = hidden.new_zeros(count + 1, hidden.shape[-1]).index_add_(0, rows, hidden.flatten(0, 1))
    sizes = hidden.new_zeros(count + 1).index_add_(0, rows, hidden.new_ones(len(rows)))
    return (sums / sizes.clamp(min=1)[:, None])[1:]
