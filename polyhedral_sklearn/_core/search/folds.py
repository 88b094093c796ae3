"""Deal rows into folds, so that a held-out row is like a new one."""

import numpy as np

from ..arrays import Floats, Indices

FOLDS = 5  # as in scikit-learn: a copy sees most rows, and five copies are affordable


def deal(
    ids: Indices, labels: Indices, weight: Floats, n_folds: int = FOLDS
) -> Indices:
    """Return each row's fold. Rows with one id are an observation, and stay together.

    Each class deals out its observations in turn, those with the most rows first. An
    observation with several labels counts for the rarest. A class that lies in one
    fold cannot spare it, so its observations get the fold `n_folds`, which is never
    held out. Rows without weight have no say.
    """
    _, first, ids = np.unique(ids, return_index=True, return_inverse=True)
    counted, n_classes = weight > 0, labels.max() + 1
    holders, held = ids[counted], labels[counted]
    if len(first) < len(ids):  # an observation counts once for each class that it holds
        pairs = np.unique(holders * np.int64(n_classes) + held)
        holders, held = np.divmod(pairs, n_classes)
    counts = np.bincount(held, minlength=n_classes)
    by_rarity = np.argsort(counts, kind="stable")
    rarest = np.full(len(first), n_classes - 1)
    np.minimum.at(rarest, holders, np.argsort(by_rarity)[held])

    order = np.lexsort((first, -np.bincount(ids, counted), rarest))
    fold = np.empty(len(first), np.intp)
    turn = np.arange(len(first)) - np.searchsorted(rarest[order], rarest[order])
    fold[order] = turn % n_folds
    in_fold = np.zeros((n_classes, n_folds), bool)
    in_fold[held, fold[holders]] = True
    fold[holders[in_fold.sum(axis=1)[held] == 1]] = n_folds
    return fold[ids]
