"""The searches that end with a consistent polyhedron, or with a proof of none."""
