"""A polyhedron as a picture: the numbers to draw, and then the matplotlib calls."""

from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._core.arrays import Floats, Indices, Mask
from .._model.kernel_model import KernelModel
from .._model.model import Model
from .._table import Table, TableLike, as_frame, column_names
from .._unwrap import Parts, take_apart
from .._validation.parameters import check_integer
from .._validation.rows import holds_objects
from ._inputs import class_positions, measurements, read_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from typing_extensions import Self

_INSIDE, _REGION = "0.3", "0.93"  # greys, which leave the colours to the faces
_COLOURS = (
    *("tab:blue", "tab:orange", "tab:green", "tab:purple", "tab:red"),
    *("tab:cyan", "tab:brown", "tab:pink", "tab:olive"),
)
_BAND_ALPHA = 0.15


class PolyhedronDisplay:
    """A picture of a polyhedron and of the rows that it separates.

    For two features it shows the plane: the inside region, each face with its margin,
    and the outside rows in the colour of the face that rejects them most. Otherwise it
    shows a strip for each face: the scores of the inside rows and of that face's
    outside rows. Rows on the wrong side of the polyhedron are ringed.

    Create one with :meth:`from_estimator`. Drawing needs matplotlib, the ``plot``
    extra. All parameters are stored as attributes.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_faces)
        The rows' face scores.
    inside : ndarray of shape (n_samples,)
        Whether each row's label is the inside class.
    faces : ndarray of shape (n_faces,), default=None
        The faces' numbers in the model; by default 0, 1, ...
    margins : ndarray of shape (n_faces,), default=None
        Each face's score at the margin. Without it no margin is drawn.
    inside_name : str, default="inside"
        The legend's name for the inside rows.
    points : ndarray of shape (n_samples, 2), default=None
        The rows, to show the plane. It needs `grid`.
    grid : tuple of three ndarrays, default=None
        Positions along the first feature, positions along the second, and the face
        scores there, of shape (n_second, n_first, n_faces).
    feature_names : sequence of two str, default=("x0", "x1")
        The labels of the plane's axes.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.datasets import make_polyhedron
    >>> from polyhedral_sklearn.inspection import PolyhedronDisplay
    >>> X, y = make_polyhedron(random_state=0)
    >>> model = ProperPolyhedralClassifier(t=3, gamma=0.05).fit(X, y)
    >>> display = PolyhedronDisplay.from_estimator(model, X, y)
    >>> display.ax_.get_xlabel()
    'x0'
    >>> plt.close(display.figure_)
    """

    def __init__(
        self,
        *,
        scores: Floats,
        inside: Mask,
        faces: Indices | None = None,
        margins: Floats | None = None,
        inside_name: str = "inside",
        points: Floats | None = None,
        grid: tuple[Floats, Floats, Floats] | None = None,
        feature_names: tuple[str, ...] = ("x0", "x1"),
    ) -> None:
        self.scores = scores
        self.inside = inside
        self.faces = faces
        self.margins = margins
        self.inside_name = inside_name
        self.points = points
        self.grid = grid
        self.feature_names = feature_names

    def plot(self, ax: "Axes | None" = None) -> "Self":
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default on a new figure.

        Returns
        -------
        display : PolyhedronDisplay
            This display.
        """
        if (self.points is None) != (self.grid is None):
            raise ValueError("points and grid must be given together, or neither.")
        self.ax_ = _draw(self, ax)
        self.figure_ = self.ax_.figure
        return self

    @classmethod
    def from_estimator(
        cls,
        model: object,
        X: TableLike,
        y: ArrayLike,
        *,
        inside_class: object = None,
        view: Literal["auto", "plane", "scores"] = "auto",
        grid_resolution: int = 300,
        ax: "Axes | None" = None,
    ) -> "Self":
        """Draw a fitted model's polyhedron, with labelled rows.

        The margin drawn is `gamma`. None is drawn for an indefinite kernel, for short
        rules, or for faces that calibration or a threshold has moved.

        Parameters
        ----------
        model : estimator
            A fitted classifier, with any kernel and after any steps.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, as `predict` takes them.
        y : array-like of shape (n_samples,)
            Their labels.
        inside_class : label, default=None
            Whose polyhedron to draw. Needed with three or more classes.
        view : {"auto", "plane", "scores"}, default="auto"
            ``"auto"`` is the plane if X has two columns of numbers.
        grid_resolution : int, default=300
            The number of points along each axis at which the plane is scored.
        ax : matplotlib Axes, default=None
            Where to draw; by default on a new figure.

        Returns
        -------
        display : PolyhedronDisplay
            The display, already drawn.
        """
        if view not in ("auto", "plane", "scores"):
            raise ValueError(f"view must be 'auto', 'plane' or 'scores'. Got {view!r}.")
        _pyplot()  # a missing matplotlib should not cost a pass over the grid first
        parts = take_apart(model)
        fitted = parts.model
        faces = fitted.faces_of(inside_class)
        scores = fitted.face_scores(X)[:, faces]
        owner = fitted.owners[faces[0]]
        display = cls(
            scores=scores,
            inside=class_positions(fitted, y, len(scores)) == owner,
            faces=faces,
            inside_name=f"inside ({fitted.classes[owner]})",
        )
        measurable = isinstance(fitted, KernelModel) and fitted.has_lengths
        if measurable and fitted.gamma is not None and not parts.wrappers:
            display.margins = fitted.margin_scores(fitted.gamma)[faces]
        if (points := None if view == "scores" else _points(parts, X)) is not None:
            display.points = points
            display.grid = _grid(fitted, X, points, faces, grid_resolution)
            names = column_names(X) or display.feature_names
            display.feature_names = tuple(map(str, names))
        elif view == "plane":
            raise ValueError("view='plane' needs X to have two features, both numbers.")
        return display.plot(ax)


def _points(parts: Parts, X: TableLike) -> Floats | None:
    """Return the rows as points of the plane, if they are pairs of measurements."""
    inner, schema = parts.inner, parts.schema
    if isinstance(inner, KernelModel):
        is_gram = inner.kernel.form == "gram" and not parts.steps
        if is_gram or holds_objects(X):
            return None
    if (table := Table(X)).shape[1] != 2:
        return None
    for j in range(2):
        cells, has_levels = (
            read_column(schema, table, j),
            j in schema and schema[j].levels,
        )
        if cells.kind != "number" or cells.durations or has_levels:
            return None
    return measurements(schema, table)


def _grid(
    model: Model, X: TableLike, points: Floats, faces: Indices, resolution: int
) -> tuple[Floats, Floats, Floats]:
    """Score the box around the rows, and no more: a logarithm may end where they do."""
    check_integer("grid_resolution", resolution, 2)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room = np.where(high > low, 0, np.where(low, np.abs(low), 1) / 2)  # for a constant
    first, second = np.linspace(low - room, high + room, resolution).T
    rows = np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
    if names := column_names(X):
        rows = as_frame(rows, names, example=X)
    elif sparse.issparse(X):
        rows = sparse.csr_matrix(rows)
    scores = model.face_scores(rows)[:, faces]
    return first, second, scores.reshape(resolution, resolution, -1)


def _pyplot() -> ModuleType:
    """Import matplotlib, which nothing but drawing needs."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "PolyhedronDisplay needs matplotlib. Install the 'plot' extra: "
            "pip install 'polyhedral-sklearn[plot]'."
        ) from error
    return plt


def _draw(display: PolyhedronDisplay, ax: "Axes | None") -> "Axes":
    """Draw the view that the display has the numbers for, on `ax` or a new figure."""
    # Only a figure of our own is sure to make room for a legend beside the axes.
    place: dict[str, Any] = {"loc": "best", "fontsize": "small"}
    if ax is None:
        _, ax = _pyplot().subplots(layout="constrained")
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    if display.grid is None:
        _strips(ax, display)
    else:
        _plane(ax, display)
    if display.margins is not None:
        ax.fill_between(
            [], [], color="0.5", alpha=2 * _BAND_ALPHA, lw=0, label="margin"
        )
    # Names and labels are the user's text, in which a dollar sign starts no formula.
    for text in (*ax.legend(**place).get_texts(), ax.xaxis.label, ax.yaxis.label):
        text.set_parse_math(False)
    return ax


def _plane(ax: "Axes", display: PolyhedronDisplay) -> None:
    assert display.grid is not None
    assert display.points is not None
    first, second, scores = display.grid
    _fill(ax, first, second, scores.min(axis=-1), colors=_REGION)
    if display.margins is not None:
        _margins(ax, first, second, scores, display.margins)
    for face in range(scores.shape[-1]):
        _face(ax, first, second, scores, face)

    points, size = display.points, _marker_size(len(display.points))
    _scatter(ax, points[display.inside], size, _INSIDE, display.inside_name)
    for face, name in enumerate(_face_names(display)):
        # Colours repeat beyond the palette, where a legend would no longer tell.
        label = name if face < len(_COLOURS) else None
        _scatter(ax, points[_owned(display, face)], size, _colour(face), label, "^")
    wrong = display.inside != (display.scores.min(axis=1) > 0)
    _ring(ax, points[wrong], size)
    # The plane ends at the outermost rows, so the frame steps back from them.
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_position(("outward", 8))
    ax.set(xlim=first[[0, -1]], ylim=second[[0, -1]])
    ax.set(xlabel=display.feature_names[0], ylabel=display.feature_names[1])


def _fill(
    ax: "Axes", first: Floats, second: Floats, depth: Floats, **style: Any
) -> None:
    """Shade the part of the plane where `depth` is positive."""
    if depth.max() > 0:
        ax.contourf(first, second, depth, levels=[0, 2 * depth.max()], **style)


def _margins(
    ax: "Axes", first: Floats, second: Floats, scores: Floats, margins: Floats
) -> None:
    """Shade each face's margin, as far as it borders the polyhedron."""
    widened = (scores + margins).min(axis=-1)
    for face, margin in enumerate(margins):
        depth = np.minimum(widened, margin - scores[..., face])
        _fill(ax, first, second, depth, colors=_colour(face), alpha=_BAND_ALPHA)


def _face(ax: "Axes", first: Floats, second: Floats, scores: Floats, face: int) -> None:
    """Draw a face: solid where it bounds the region, and dotted beyond."""
    own = scores[..., face]
    if not own.min() < 0 < own.max():
        return
    style: dict[str, Any] = {"levels": [0], "colors": _colour(face)}
    ax.contour(first, second, own, linewidths=0.8, linestyles=":", **style)
    cut_off = (np.delete(scores, face, axis=-1) < 0).any(axis=-1)
    if not cut_off.all():
        ax.contour(first, second, np.ma.array(own, mask=cut_off), linewidths=2, **style)


def _strips(ax: "Axes", display: PolyhedronDisplay) -> None:
    scores, inside = display.scores, display.inside
    size, names = _marker_size(len(scores)), _face_names(display)
    # Multiples of the golden ratio spread the rows evenly, and the same on every call.
    jitter = 0.7 * (np.arange(len(scores)) * 0.6180339887 % 1 - 0.5)
    errors = []
    for face in range(len(names)):
        points = np.column_stack([scores[:, face], face + jitter])
        owned, first = _owned(display, face), face == 0
        if display.margins is not None:
            margin = display.margins[face]
            ax.barh(
                face, 2 * margin, 0.9, -margin, color=_colour(face), alpha=_BAND_ALPHA
            )
        label = display.inside_name if first else None
        _scatter(ax, points[inside], size, _INSIDE, label)
        label = "outside, by face" if first else None
        _scatter(ax, points[owned], size, _colour(face), label, "^")
        errors.append(points[np.where(scores[:, face] > 0, owned, inside)])
    _ring(ax, np.concatenate(errors), size)
    ax.axvline(0, color="black", linewidth=1)
    ax.use_sticky_edges = False
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel="face score (positive is inside)")


def _owned(display: PolyhedronDisplay, face: int) -> Mask:
    """Return the outside rows that score least on this face."""
    return ~display.inside & (display.scores.argmin(axis=1) == face)


def _face_names(display: PolyhedronDisplay) -> list[str]:
    faces = range(display.scores.shape[1]) if display.faces is None else display.faces
    return [f"face {face}" for face in faces]


def _colour(face: int) -> str:
    return _COLOURS[face % len(_COLOURS)]


def _marker_size(n_rows: int) -> float:
    """Return an area in points squared, which shrinks as the rows crowd the axes."""
    return float(np.clip(400 / np.sqrt(n_rows), 3, 40))


def _scatter(
    ax: "Axes",
    points: Floats,
    size: float,
    colour: str,
    label: str | None,
    marker: str = "o",
) -> None:
    style: dict[str, Any] = {"marker": marker, "linewidths": 0, "zorder": 3}
    style["clip_on"] = False  # the outermost rows lie on the edge
    ax.scatter(points[:, 0], points[:, 1], size, color=colour, label=label, **style)


def _ring(ax: "Axes", points: Floats, size: float) -> None:
    if len(points):
        style: dict[str, Any] = {"facecolors": "none", "edgecolors": "black", "lw": 0.7}
        first, second = points.T
        ax.scatter(first, second, 4 * size, label="wrong side", clip_on=False, **style)
