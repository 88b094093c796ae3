"""Solvers that see the data through inner products only.

Nothing here imports scikit-learn. Lengths are in units of the data's radius, so the
margin asked for is ``gamma`` itself. A fit starts at `search.solve`, or at
`paper.solve` for the paper's algorithms.
"""
