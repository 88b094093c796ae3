"""Short rules: few faces, few terms and few digits. `_polyhedron` has the steps."""
