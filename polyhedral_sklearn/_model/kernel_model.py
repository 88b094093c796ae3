"""Faces in a kernel's feature space. The linear kernel's is X's own columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from .._core.arrays import Floats, Indices, Matrix, chunks
from .._spaces import Kernel, restored, scale_error
from .._spaces.kernel import Params, combination_lengths
from .._validation.rows import require_finite
from .model import Chunk, Model

LINEAR = {"name": "linear", "params": {}}


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelModel(Model):
    """`coef` is over the support rows, or for the linear kernel over X's columns.

    Attributes
    ----------
    stored_kernel : dict
        The kernel's name and parameters.
    support, support_vectors
        The support rows' positions in the training set, and the rows themselves.
    definite : bool
        Whether the kernel was positive semi-definite on the training rows.
    """

    stored_kernel: Params
    support: Indices | None
    support_vectors: Matrix
    definite: bool

    @classmethod
    def from_state(cls, state: Mapping[str, Any], **fields: Any) -> "KernelModel":
        """Return the model whose faces are in an estimator's fitted attributes."""
        return cls(
            coef=state["coef_" if "coef_" in state else "dual_coef_"],
            intercept=state["intercept_"],
            lengths=state.get("_face_lengths"),
            stored_kernel=state.get("_kernel", LINEAR),
            support=state.get("support_"),
            support_vectors=state.get("support_vectors_"),
            definite=state.get("_training", {}).get("definite", True),
            **fields,
        )

    @property
    def kernel(self) -> Kernel:
        """The kernel: a new object each time, since using one adapts it."""
        return restored(self.stored_kernel)

    def chunks(self, rows: Matrix, rough: bool = False) -> Iterator[Chunk]:
        kernel = self.kernel
        state = {
            "coef_" if kernel.has_coef else "dual_coef_": self.coef,
            "support_": self.support,
            "support_vectors_": self.support_vectors,
        }
        # A chunk stays well within scikit-learn's `working_memory`.
        width = len(self.coef) + (0 if sparse.issparse(rows) else prod(rows.shape[1:]))
        allowed = int(get_config()["working_memory"] * 2**20) // (64 * width)
        for span in chunks(rows.shape[0], min(allowed, 2**14, 2**22 // width)):
            part = rows if span.stop - span.start == rows.shape[0] else rows[span]
            with np.errstate(over="ignore", invalid="ignore"):
                scores, error = kernel.products(state, part, rough)
                scores += self.intercept[:, None]
                finite = np.isfinite(scores.sum()) or np.isfinite(scores).all()
            if not finite:
                if rows.dtype.kind == "f":
                    require_finite(rows)
                raise ValueError(scale_error("A score"))
            yield span, scores, error

    @property
    def has_lengths(self) -> bool:
        """Whether the kernel is positive semi-definite, and so defines distances."""
        # A named kernel may be definite on the training rows and not on new ones.
        kernel = self.kernel
        return bool(kernel.definite or (kernel.form != "numbers" and self.definite))

    def face_lengths(self) -> Floats:
        kernel = self.kernel
        if kernel.has_coef or self.lengths is not None or not self.coef.size:
            return super().face_lengths()
        return combination_lengths(kernel.gram(self.support_vectors), self.coef)
