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

_BATCH = 256
_STEPS = 54  # in a round; between rounds the rows are redrawn and the faces reviewed
_MOST_SLACK = 1.5


class Task(NamedTuple):
    """A sampled problem in a `Frame`. `seen` has the rows that each copy trains on."""

    points: Points
    metric: Floats
    sign: Floats
    cost: Floats
    seen: Floats

    @property
    def is_one_batch(self) -> bool:
        return len(self.sign) <= 1.5 * _BATCH

    def depth(self, faces: Floats) -> Floats:
        """Return each row's least score, for one model or for each of several."""
        return self.points.scores(faces).min(axis=-2)


def descend(task: Task, n_faces: int, seed: int) -> Floats:
    """Return `n_faces` faces for each copy, from a random start."""
    rng = np.random.default_rng([seed, n_faces])
    cost = task.cost * task.seen
    rounds = 4 if task.is_one_batch else 9 if n_faces > 8 and len(cost) == 1 else 5
    renewing = n_faces > 4 and not task.is_one_batch
    # Heavy rows would crush the other side before any face has found its place, so
    # the sides start with equal mean costs.
    means = [task.cost[task.sign == side].mean() for side in (1, -1)]
    lift = coarse(min(means) / np.where(task.sign > 0, *means))
    faces = _first_faces(task, n_faces + min(n_faces, 16), rng)
    for done, span in enumerate(pairwise(np.linspace(0, 1, rounds + 1))):
        renew = renewing and 0 < done < rounds - 1
        if renew or done == rounds // 2:
            count = n_faces if done >= rounds // 2 else faces.shape[1]
            reviewed = [
                _refill(task, _prune(task, copy, own, count, renew), own, count, rng)
                for copy, own in zip(faces, cost, strict=True)
            ]
            faces = np.array(reviewed)
        faces = _round(task, faces, cost * lift ** max(1 - 2 * span[0], 0), span, rng)
    return faces


def resume(task: Task, faces: Floats, seed: int) -> Floats:
    """Return the copies' `faces`, trained on for a task that has another margin."""
    rng = np.random.default_rng([seed, faces.shape[1], 1])
    return _round(task, faces, task.cost * task.seen, (0.4, 1.0), rng)


def finish(task: Task, faces: Floats, seed: int) -> Floats:
    """Return the useful faces of the best copy, trained on all rows."""
    n_faces = faces.shape[1]
    rng = np.random.default_rng([seed, n_faces, 2])
    penalty = (faces**2 @ task.metric).sum(axis=1)
    objective = _loss(task.sign, task.depth(faces)) @ task.cost + penalty
    best = _prune(task, faces[objective.argmin()], task.cost, n_faces, True)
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
    rows, weight = _batches(task, faces, cost, rng)
    batches, sign = task.points.batches(rows), task.sign[rows]
    total = cost.sum(axis=1).mean()
    pull = (weight * (sign / total)).swapaxes(0, 1)[:, :, None].astype(np.float32)
    metric = np.minimum(task.metric / total, 1e6).astype(np.float32)
    times = np.linspace(*span, _STEPS, endpoint=False)
    widths = (1.2 / 3**times).tolist()
    # One face may take all of a step, so the more faces, the shorter the step.
    pace = 0.1 if task.is_one_batch else 0.45 / max(faces.shape[1], 4) ** 0.5
    rates = pace * (1 - times) * np.sqrt(0.1 * (1 - 0.9 ** np.arange(1, _STEPS + 1)))

    faces, velocity = faces.copy(), np.zeros_like(faces)
    power = np.full((len(faces), 1, 1), 1e-30, np.float32)
    for step in range(_STEPS):
        at = step % len(rows)
        shares = _shares(batches[at].scores(faces), sign[at], pull[at], widths[step])
        downhill = batches[at].combine(shares)
        downhill -= metric * faces
        velocity *= 0.9
        velocity += downhill
        power = 0.9 * power + (_squared(downhill) + 1e-30)
        if step % 6 == 0:
            # Steps are sized relative to the faces, whose scale grows as 1 / γ.
            size = np.maximum(_squared(faces), 0.25 * faces.shape[1])
        faces += float(rates[step]) * np.sqrt(size) / np.sqrt(power) * velocity
    return faces


def _shares(scores: Floats, sign: Floats, pull: Floats, width: float) -> Floats:
    """Overwrite `scores` with the rows' pull on faces within `width` of lowest."""
    depth = np.minimum.reduce(scores, axis=1, keepdims=True)
    np.subtract(depth + width, scores, out=scores)
    np.maximum(scores, 0, out=scores)
    slack = np.minimum(np.maximum(1 - sign * depth, 0), _MOST_SLACK)
    scores *= slack * pull / np.add.reduce(scores, axis=1, keepdims=True)
    return scores


def _squared(faces: Floats) -> Floats:
    flat = faces.reshape(len(faces), 1, -1)
    return flat @ flat.swapaxes(1, 2)


def _batches(
    task: Task, faces: Floats, cost: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Return batches of rows, and weights that make their gradients unbiased.

    Rows are drawn mostly from near the margin, as the others have no gradient.
    """
    if task.is_one_batch:
        return np.arange(len(task.sign))[None], cost[:, None]
    size = _BATCH
    count = min(_STEPS // 2, 4 * len(task.sign) // size)
    nearness = np.clip(1.5 - task.sign * task.depth(faces), 0, 2).mean(axis=0)
    chance = cost.max(axis=0) * (nearness + 0.03)
    edges = np.cumsum(chance)
    ticks = np.floor(edges * (count * size / edges[-1]) + rng.uniform(0.01, 0.99))
    rows = np.repeat(np.arange(len(edges)), np.diff(ticks, prepend=0).astype(int))
    rows = rng.permuted(rows.reshape(size, count), axis=1).T.copy()
    return rows, cost[:, rows] * (edges[-1] / size / chance[rows])


def _prune(task: Task, faces: Floats, cost: Floats, most: int, freely: bool) -> Floats:
    """Drop the least useful faces: down to `most`, and if `freely` while that pays."""
    scores = task.points.scores(faces)
    # A row that is safely inside is not affected.
    near = np.flatnonzero((task.sign < 0) | (scores.min(axis=0) < 1))
    few = near[spread(len(near), 4096)]
    scores, sign = scores.take(few, axis=1), task.sign[few]
    cost = cost[few] * len(near) / len(few)
    penalty = faces**2 @ task.metric
    kept = np.arange(len(faces))
    while len(kept) > (1 if freely else most):
        rest = scores[kept]
        depth = rest.min(axis=0)
        lowest = rest == depth
        second = (rest + np.float32(1e30) * lowest).min(axis=0)
        second = np.where(lowest.sum(axis=0) > 1, depth, second)
        harm = (
            lowest @ (cost * (_loss(sign, second) - _loss(sign, depth))) - penalty[kept]
        )
        if len(kept) <= most and harm.min() > 0:
            break
        kept = np.delete(kept, harm.argmin())
    return faces[kept]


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
    nudge = rng.standard_normal((len(parents), faces.shape[1]))
    nudge *= 0.1 * np.sqrt((faces[parents] ** 2).mean(axis=1, keepdims=True))
    return np.vstack([faces, faces[parents] + nudge.astype(np.float32)])
