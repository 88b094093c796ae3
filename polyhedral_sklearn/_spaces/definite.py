"""Checks that kernel values are inner products, and a way on when they are not."""

import numpy as np

from .._core import linalg
from .._core.arrays import EPS32, Floats, Indices, chunks, spread
from .._core.gram import Values

CHECKED_ROWS = 2048  # the check is cubic in them
PROBED_ROWS = 32  # enough to tell a pattern in K − Kᵀ from noise
LANDMARKS = 1024  # the most coordinates of an indefinite kernel; cubic in them too
_ROUNDING = 1e-4  # of the largest value: float32's, with room for cancellation
# K − Kᵀ is no sampling noise if it has more than this share of the values' spread.
_MOST_NOISE = 0.75
# Noise spreads over all directions. If one holds this share of it there is a pattern,
# and then far less is allowed: a little more among few rows, where chance makes one.
_PATTERN = 0.3
_MOST_PATTERNED, _MOST_PATTERNED_IN_FEW = 0.05, 0.2
_ZERO = 1e-10  # of the largest eigenvalue; smaller ones are rounding


def is_noisy(block: Floats) -> bool:
    """Return whether K[i, j] and K[j, i] differ as two estimates of one value do.

    Raise if they differ in another way: as widely as the values themselves, or in a
    pattern, which shows as a single direction that holds much of the difference.
    """
    block = block / (np.abs(block).max() or 1.0)
    skew = (block - block.T) / 2
    if (gap := 2 * np.abs(skew).max()) <= _ROUNDING:
        return bool(gap > 8 * EPS32)  # which may be more than the verifier allows
    pairs = ~np.eye(len(block), dtype=bool)
    share = skew[pairs].std() / max((block - skew)[pairs].std(), gap / 1e3)
    allowed = _MOST_NOISE
    if np.linalg.norm(skew, 2) ** 2 > _PATTERN * np.sum(skew**2):
        few = len(block) < PROBED_ROWS
        allowed = _MOST_PATTERNED_IN_FEW if few else _MOST_PATTERNED
    if share > allowed:
        raise ValueError(
            f"The kernel is not symmetric: K[i, j] and K[j, i] differ by "
            f"{gap:.2g} of its largest value, and not as sampling noise does. It must "
            "hold the rows' inner products with each other."
        )
    return True


def is_noisy_matrix(K: Floats) -> bool:
    """Apply `is_noisy` to a few rows of a precomputed kernel, and to its worst pair."""
    worst, pair = 0.0, (0, 0)
    for down in chunks(len(K), 512):
        for across in chunks(down.stop, 512):
            gaps = np.abs(K[down, across] - K[across, down].T)
            if gaps.max() > worst:
                i, j = np.unravel_index(gaps.argmax(), gaps.shape)
                worst, pair = gaps.max(), (down.start + int(i), across.start + int(j))
    rows = np.union1d(spread(len(K), 8 * PROBED_ROWS), pair)
    return worst > 0 and is_noisy(K[np.ix_(rows, rows)].astype(np.float64))


def evaluated_once(values: Values, size: int) -> tuple[Floats, bool]:
    """Return the symmetric matrix of all values, and whether they are noisy.

    No pair is asked for twice. Both orders of a pair are asked for only among a few
    rows, to judge the symmetry, and in narrow blocks on the diagonal.
    """
    probed = spread(size, PROBED_ROWS)
    order = np.append(probed, np.setdiff1d(np.arange(size), probed))
    matrix, block = np.empty((size, size)), values(probed, probed, False)
    noisy = is_noisy(block)
    matrix[np.ix_(probed, probed)] = block / 2 + block.T / 2
    for span in chunks(size - len(probed), max(size // 64, 4)):
        start, stop = span.start + len(probed), span.stop + len(probed)
        rows, columns = order[start:stop], order[:stop]
        strip = values(rows, columns, False)
        strip[:, start:] = strip[:, start:] / 2 + strip[:, start:].T / 2
        matrix[np.ix_(rows, columns)], matrix[np.ix_(columns, rows)] = strip, strip.T
    return matrix, noisy


def rounding_level(
    values: Values, rows: Indices, diagonal: Floats, error: float
) -> float | None:
    """Return the relative error in the values that would explain any indefiniteness.

    ``None`` means that not even float32 rounding would: the kernel is indefinite.
    """
    rows, size = rows[spread(len(rows), CHECKED_ROWS)], float(np.abs(diagonal).max())
    if diagonal.min() < -EPS32 * size:
        return None
    block = np.vstack([values(rows[s], rows, False) for s in chunks(len(rows), 256)])
    if size == 0:
        return None if block.any() else 0.0
    block /= size
    lopsided = float(np.abs(block - block.T).max())
    # First its own precision, and then float32's, from which it may have been cast.
    for level in error, max(error, 16 * EPS32):
        if linalg.try_cholesky(block, level * np.sqrt(len(rows))) is not None:
            return max(level, lopsided)
    return None


def embed(values: Values, size: int, most: int) -> tuple[Floats, Indices, Floats]:
    """Return coordinates ``K[:, landmarks] @ basis`` for an indefinite kernel.

    They are those of the kernel with each eigenvalue replaced by its absolute value.
    Being linear in K, a face on them is a face on the kernel as the user gave it.

    Noise in the values spreads eigenvalues evenly around zero, and would be magnified
    by dividing by them. The negative ones show how far it reaches.
    """
    everything, landmarks = np.arange(size), spread(size, most)
    block = values(landmarks, landmarks, False)
    spectrum, vectors = np.linalg.eigh(block / 2 + block.T / 2)
    top = np.abs(spectrum).max() or 1.0
    spectrum /= top
    noise = _noise(spectrum)
    kept = np.abs(spectrum) > max(noise / 2, _ZERO)
    scale = np.sqrt(np.abs(spectrum[kept]) / (spectrum[kept] ** 2 + noise**2))
    basis = np.zeros((len(landmarks), max(kept.sum(), 1)))
    basis[:, : kept.sum()] = vectors[:, kept] * (scale / np.sqrt(top))
    features = np.empty((size, basis.shape[1]))
    for span in chunks(size, 512):
        features[span] = values(everything[span], landmarks, False) @ basis
    return features, landmarks, basis


def _noise(spectrum: Floats) -> float:
    """Return the edge of a semicircle of eigenvalues, if the negative ones form one."""
    negative = -spectrum[spectrum < -_ZERO]
    # A semicircle has many eigenvalues of like size. An indefinite kernel's fall away.
    if len(negative) < PROBED_ROWS // 4 or negative.max() > 10 * np.median(negative):
        return 0.0
    return float(negative.max())
