"""Read, export and draw a fitted polyhedron.

Everything here takes a fitted classifier, bare or in pipelines, searches, calibration
and thresholds, and describes what the outermost model predicts.
"""

from ._codes import reason_codes
from ._constraint import to_linear_constraint
from ._display import PolyhedronDisplay
from ._radius import certified_radius
from ._reasons import Reason, rejection_reasons
from ._rules import export_rules
from ._sql import export_sql
from ._text import export_text

__all__ = [
    "PolyhedronDisplay",
    "Reason",
    "certified_radius",
    "export_rules",
    "export_sql",
    "export_text",
    "reason_codes",
    "rejection_reasons",
    "to_linear_constraint",
]
