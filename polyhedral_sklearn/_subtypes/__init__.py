"""One face for each subtype: the metric, the groups, their number and the faces."""
