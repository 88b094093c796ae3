"""From checked input to fitted arrays, without touching the estimator."""
