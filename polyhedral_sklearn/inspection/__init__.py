"""Read, export and draw a fitted polyhedron.

Everything here takes a fitted classifier, bare or in pipelines, searches, calibration
and thresholds, and describes what the outermost model predicts.
"""

from ._constraint import to_linear_constraint
from ._display import PolyhedronDisplay
from ._radius import certified_radius
from ._reasons import Reason, rejection_reasons
from ._sql import export_sql
from ._text import export_text

__all__ = [
    "PolyhedronDisplay",
    "Reason",
    "certified_radius",
    "export_sql",
    "export_text",
    "rejection_reasons",
    "to_linear_constraint",
]
