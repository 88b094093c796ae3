"""Proofs that no polyhedron exists, and the fewest faces that do."""

from .._verifier import verify
from ._fewest import FewestFaces, fewest_faces
from ._files import conflicts, load, save

__all__ = ["FewestFaces", "conflicts", "fewest_faces", "load", "save", "verify"]
