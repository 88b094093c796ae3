"""Kernels: one class for each kind, and the table of their names."""

from .given import CallableKernel, Precomputed
from .kernel import Kernel, Params, scale_error
from .linear import Linear
from .named import AdditiveChi2, Chi2, Cosine, Laplacian, Polynomial, Sigmoid
from .rbf import RBF

__all__ = ["KINDS", "Kernel", "kind_of", "restored", "scale_error"]

KINDS: dict[str, type[Kernel]] = {
    "additive_chi2": AdditiveChi2,
    "chi2": Chi2,
    "cosine": Cosine,
    "laplacian": Laplacian,
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "precomputed": Precomputed,
    "rbf": RBF,
    "sigmoid": Sigmoid,
}


def kind_of(name: object) -> type[Kernel]:
    """Return the class for a `kernel` parameter; the bare base class if it is bad."""
    if callable(name):
        return CallableKernel
    return KINDS.get(name, Kernel) if isinstance(name, str) else Kernel


def restored(stored: Params) -> Kernel:
    """Return the kernel that a fitted model keeps as plain data."""
    return kind_of(stored["name"])(stored["name"], stored["params"])
