"""Mini-batch gradient descent on all faces at once.

    minimise  Σ_f |w_f|² + Σ_rows cost · loss(1 − sign · min_f score_f)

The loss is the squared hinge, continued linearly for rows that are far wrong. An inside
row is charged for its worst face only. A row's gradient is shared among the faces
nearly as low as the lowest, less widely as the run goes on, which keeps faces from
being starved. The run starts with spare faces, drops the least useful and splits the
costliest.

A few copies of the model are trained at once, each without one fold. If their scores on
those folds make the model the winner, the best copy then finishes on all rows.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, coarse, spread
from .frame import Points

_BATCH = 256  # rows; on fewer, a step's time would all go to the overhead of calls
_PRUNED_ROWS = 4096  # are enough to tell which faces are of use
_STEPS = 42  # in a round; between rounds the rows are redrawn and the faces reviewed
_MOST_SLACK = 1.5  # beyond this the loss is linear, so wrong labels pull no harder
_FADE = 0.9  # of the memory of past gradients, at each step
_STEPS_AT_ONE_SIZE = 6  # the faces' length changes slowly, and is dear to measure


class Task(NamedTuple):
    """A sampled problem in a `Frame`. `seen` has the rows that each copy trains on."""

    points: Points
    metric: Floats
    sign: Floats
    cost: Floats
    seen: Floats

    @property
    def is_one_batch(self) -> bool:
        # Drawing a batch from hardly more rows would add noise, and save no time.
        return len(self.sign) <= 1.5 * _BATCH

    def depth(self, faces: Floats) -> Floats:
        """Return each row's least score, for one model or for each of several."""
        return self.points.scores(faces).min(axis=-2)


class _Batch(NamedTuple):
    """Rows for one step, with a line of values for each copy.

    A row's pull is `sign` less its depth, kept between the two limits.
    """

    points: Points
    weight: Floats
    sign: Floats
    least_pull: Floats
    most_pull: Floats


def descend(task: Task, n_faces: int, seed: int) -> Floats:
    """Return `n_faces` faces for each copy, from a random start."""
    rng = np.random.default_rng([seed, n_faces])
    cost = task.cost * task.seen
    # Steps on all rows need the fewest rounds. Many faces take longest to sort
    # themselves out, and a lone copy has no others to make up for its bad luck.
    rounds = 4 if task.is_one_batch else 9 if n_faces > 8 and len(cost) == 1 else 5
    renewing = n_faces > 4 and not task.is_one_batch
    # Heavy rows would crush the other side before any face has found its place, so
    # the sides start with equal mean costs.
    means = [task.cost[task.sign == side].mean() for side in (1, -1)]
    lift = coarse(min(means) / np.where(task.sign > 0, *means))
    # Spare faces at first, since some never find a place of their own.
    faces = _first_faces(task, n_faces + min(n_faces, 16), rng)
    for done, span in enumerate(pairwise(np.linspace(0, 1, rounds + 1))):
        renew = renewing and 0 < done < rounds - 1
        if renew or done == rounds // 2:
            count = n_faces if done >= rounds // 2 else faces.shape[1]
            faces = _review(task, faces, count, renew, rng)
        faces = _round(task, faces, cost * lift ** max(1 - 2 * span[0], 0), span, rng)
    return faces


def grow(task: Task, faces: Floats, n_faces: int, seed: int) -> Floats:
    """Return `n_faces` faces for each copy, by splitting the fewer that it has."""
    rng = np.random.default_rng([seed, n_faces, 3])
    cost = task.cost * task.seen
    # Each round but the last renews the faces, and at most doubles their number.
    *splitting, settling = pairwise(np.linspace(0.2, 1, 5))
    for span in splitting:
        faces = _review(task, faces, min(2 * faces.shape[1], n_faces), True, rng)
        faces = _round(task, faces, cost, span, rng)
    return _round(task, faces, cost, settling, rng)


def resume(task: Task, faces: Floats, seed: int) -> Floats:
    """Return the copies' `faces`, trained on for a task that has another margin."""
    rng = np.random.default_rng([seed, faces.shape[1], 1])
    # The late part of the schedule has short steps, which keep the faces in place.
    return _round(task, faces, task.cost * task.seen, (0.25, 1.0), rng)


def finish(task: Task, faces: Floats, seed: int) -> Floats:
    """Return the useful faces of the best copy, trained on all rows."""
    n_faces = faces.shape[1]
    rng = np.random.default_rng([seed, n_faces, 2])
    penalty = (faces**2 @ task.metric).sum(axis=1)
    objective = _loss(task.sign, task.depth(faces)) @ task.cost + penalty
    best = _prune(task, faces[objective.argmin()], task.cost, n_faces, True)
    # Only the end of the schedule: the faces need to settle, not to move.
    best = _round(task, best[None], task.cost[None], (0.7, 1.0), rng)[0]
    rejects = task.points.scores(best).min(axis=1) < 0
    return best[rejects] if rejects.any() else best[:1]


def _loss(sign: Floats, depth: Floats) -> Floats:
    return np.maximum(1 - sign * depth, 0) ** 2


def _first_faces(task: Task, count: int, rng: np.random.Generator) -> Floats:
    """Start each face between the inside rows' mean and a random outside row."""
    inside = task.cost * (task.sign > 0)
    centre = task.points.combine(inside / inside.sum())
    seeds = rng.choice(np.flatnonzero(task.sign < 0), (len(task.seen), count))
    faces = centre - task.points.rows(seeds)
    # Short normals, with the mean just inside, give most rows a gradient at first.
    faces /= 3 * np.linalg.norm(faces, axis=2, keepdims=True) + 1e-6
    faces[..., -1] = 0.5 - faces[..., :-1] @ centre[:-1]
    return faces.astype(np.float32)


def _round(
    task: Task,
    faces: Floats,
    cost: Floats,
    span: tuple[float, float],
    rng: np.random.Generator,
) -> Floats:
    """Take the steps of one `span` of the schedule, which runs from 0 to 1."""
    total = cost.sum(axis=1).mean()
    batches = _batches(task, *_draw(task, faces, cost / total, rng))
    # The cap keeps the squared gradient within float32.
    metric = np.minimum(task.metric / total, 1e6).astype(np.float32)
    # One face may take all of a step, so the more faces, the shorter the step.
    pace = 0.1 if task.is_one_batch else 0.36 / max(faces.shape[1], 4) ** (1 / 3)
    # Faces come first in these arrays, as NumPy is quickest to reduce that axis.
    faces = faces.swapaxes(0, 1).copy()
    # It is also quicker between arrays of one shape than when it broadcasts.
    metric = np.broadcast_to(metric, faces.shape).copy()
    zeros = np.zeros((*faces.shape[:2], batches[0].sign.shape[1]), np.float32)
    velocity, power = np.zeros_like(faces), _squared(zeros)
    times = np.linspace(*span, _STEPS, endpoint=False).tolist()
    for step, time in enumerate(times):
        batch = batches[step % len(batches)]
        width = 1.2 / 3**time  # from over the margin of 1 to well under it
        shares = _shares(batch, faces, width, zeros)
        downhill = batch.points.combine(shares)
        downhill -= metric * faces
        # As in Adam, these are fading sums of the gradient and of its square.
        velocity *= _FADE
        velocity += downhill
        power = _FADE * power + _squared(downhill)
        if step % _STEPS_AT_ONE_SIZE == 0:
            # Steps are sized relative to the faces, whose scale grows as 1 / γ.
            size = np.sqrt(np.maximum(_squared(faces), 0.25 * len(faces)))
        warmth = ((1 - _FADE) * (1 - _FADE ** (step + 1))) ** 0.5
        faces += pace * (1 - time) * warmth * size / np.sqrt(power + 1e-30) * velocity
    return faces.swapaxes(0, 1).copy()


def _shares(batch: _Batch, faces: Floats, width: float, zeros: Floats) -> Floats:
    """Return each row's pull, shared among the faces within `width` of lowest."""
    scores = batch.points.scores(faces)
    depth = np.minimum.reduce(scores)
    np.subtract(depth + width, scores, out=scores)
    np.maximum(scores, zeros, out=scores)
    pull = np.subtract(batch.sign, depth, out=depth)
    np.maximum(pull, batch.least_pull, out=pull)
    np.minimum(pull, batch.most_pull, out=pull)
    pull *= batch.weight
    pull /= np.add.reduce(scores)
    scores *= pull
    return scores


def _squared(faces: Floats) -> Floats:
    """Return the sum of squares of each copy's faces, as a column."""
    return np.einsum("fcx,fcx->c", faces, faces)[:, None]


def _batches(task: Task, rows: Indices, weight: Floats) -> list[_Batch]:
    """Return a batch for each line of `rows`."""
    sign = task.sign[rows][:, None].repeat(len(weight), axis=1)
    weight = weight.swapaxes(0, 1).astype(np.float32, order="C")
    limits = (_MOST_SLACK / 2 * (sign + side) for side in (-1, 1))
    return list(map(_Batch, task.points.batches(rows), weight, sign, *limits))


def _draw(
    task: Task, faces: Floats, cost: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Return lines of rows, and weights that make each line's gradient unbiased.

    Rows are drawn mostly from near the margin, as the others have no gradient. Those
    keep a small chance, because the faces move during the round.
    """
    if task.is_one_batch:
        return np.arange(len(task.sign))[None], cost[:, None]
    count = min(_STEPS // 2, 4 * len(task.sign) // _BATCH)
    # It starts half a margin out, and levels off for rows that are far wrong.
    nearness = (1.5 - task.sign * task.depth(faces)).clip(0, 2).mean(axis=0)
    chance = cost.max(axis=0) * (nearness + 0.03)
    edges = np.cumsum(chance)
    spacing = edges[-1] / (count * _BATCH)
    # Even steps from a random start: every heavy row is drawn, and none by rounding.
    ticks = (np.arange(count * _BATCH) + rng.uniform(0.01, 0.99)) * spacing
    rows = rng.permutation(edges.searchsorted(ticks).reshape(_BATCH, count).T)
    return rows, cost.take(rows, axis=1) * (count * spacing / chance[rows])


def _review(
    task: Task, faces: Floats, count: int, freely: bool, rng: np.random.Generator
) -> Floats:
    """Return `count` faces for each copy, by pruning and then refilling its own."""
    reviewed = [
        _refill(task, _prune(task, copy, cost, count, freely), cost, count, rng)
        for copy, cost in zip(faces, task.cost * task.seen, strict=True)
    ]
    return np.array(reviewed)


def _prune(task: Task, faces: Floats, cost: Floats, most: int, freely: bool) -> Floats:
    """Drop the least useful faces: down to `most`, and if `freely` while that pays."""
    scores = task.points.scores(faces)
    # A row that is safely inside is not affected.
    near = np.flatnonzero((task.sign < 0) | (scores.min(axis=0) < 1))
    few = near[spread(len(near), _PRUNED_ROWS)]
    scores, sign = scores.T[few], task.sign[few]
    cost = cost[few] * len(near) / len(few)
    penalty, kept = faces**2 @ task.metric, np.ones(len(faces), bool)
    owner, second, rise = (np.zeros(len(few), kind) for kind in (np.intp, float, float))
    changed = np.arange(len(few))
    while kept.sum() > (1 if freely else most):
        # Without its lowest face, a row's loss rises to that under its second lowest.
        owner[changed], depth, second[changed] = _two_lowest(scores[changed])
        rise[changed] = _loss(sign[changed], second[changed])
        rise[changed] -= _loss(sign[changed], depth)
        harm = np.bincount(owner, cost * rise, len(faces)) - penalty
        least = np.where(kept, harm, np.inf).argmin()
        if kept.sum() <= most and harm[least] > 0:
            break
        (changed,) = (scores[:, least] <= second).nonzero()
        kept[least], scores[:, least] = False, np.inf
    return faces[kept]


def _two_lowest(scores: Floats) -> tuple[Indices, Floats, Floats]:
    """Return each row's lowest face, its score, and the next. Overwrite `scores`."""
    rows, owner = np.arange(len(scores)), scores.argmin(axis=1)
    depth, scores[rows, owner] = scores[rows, owner], np.inf
    return owner, depth, scores[rows, scores.argmin(axis=1)]


def _refill(
    task: Task, faces: Floats, cost: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Split the costliest faces until there are `count`.

    A face with much loss is usually a compromise between two that the data has.
    """
    if len(faces) == count:
        return faces
    scores = task.points.scores(faces)
    depth = scores.min(axis=0)
    burden = (scores == depth) @ (cost * _loss(task.sign, depth))
    parents = np.resize(np.argsort(-burden, kind="stable"), count - len(faces))
    # Twins with equal gradients would never part, so each new one is moved a little.
    nudge = rng.standard_normal((len(parents), faces.shape[1]))
    nudge *= 0.1 * np.sqrt((faces[parents] ** 2).mean(axis=1, keepdims=True))
    return np.vstack([faces, faces[parents] + nudge.astype(np.float32)])
