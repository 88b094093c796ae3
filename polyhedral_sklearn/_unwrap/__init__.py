"""From a pipeline, search, calibration or threshold to one model over raw columns.

`inspection`, `regions` and `onnx` all start here. `take_apart` finds the classifier,
the wrappers around it and the steps before it. `Parts.read` follows each raw column
through the steps (`steps`, `traced`, `scaling`), folds them into the faces (`terms`),
and moves the faces to where the wrappers decide (`wrappers`). `wanted` says which class
the user asked for, and `spellings` which texts an export may take for a category.
"""

from .parts import Parts, read_model, take_apart
from .spellings import PLAIN, Spellings
from .traced import unfoldable
from .wanted import facing, wanted_class, warn_if_most_are_dropped
from .wrappers import WRAPPERS, fold_wrappers, relabelled

__all__ = [
    "PLAIN",
    "WRAPPERS",
    "Parts",
    "Spellings",
    "facing",
    "fold_wrappers",
    "read_model",
    "relabelled",
    "take_apart",
    "unfoldable",
    "wanted_class",
    "warn_if_most_are_dropped",
]
