"""The fitted model as one immutable value, and the terms that it is made of."""
