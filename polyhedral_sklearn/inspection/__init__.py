"""Read, export and draw a fitted polyhedron.

Everything here takes a fitted classifier, or a :class:`~sklearn.pipeline.Pipeline`
that ends in one.
"""

from ._constraint import to_linear_constraint
from ._display import PolyhedronDisplay
from ._radius import certified_radius
from ._text import export_text

__all__ = [
    "PolyhedronDisplay",
    "certified_radius",
    "export_text",
    "to_linear_constraint",
]
