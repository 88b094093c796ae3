"""Where all input is taken: `parameters`, the `rows` of X, and their `labels`."""
