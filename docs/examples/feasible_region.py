"""From simulated pass/fail runs of a curing oven to a recipe and operating ranges."""

import sys
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from polyhedral_sklearn import ProperPolyhedralClassifier, regions
from polyhedral_sklearn.inspection import PolyhedronDisplay


def cures(X):
    """The truth, an ellipse. The model sees only whether each run passed."""
    heat, time = ((np.asarray(X) - [180, 40]) / [40, 20]).T
    return heat**2 + heat * time + time**2 < 0.9


names, bounds = ["temperature, °C", "time, minutes"], ([110, 5], [250, 75])
X = np.random.default_rng(0).uniform(*bounds, (1500, 2))
y = np.where(cures(X), "pass", "fail")

# A region, with the runs that pass inside.
classifier = ProperPolyhedralClassifier(t=4, gamma=0.02, inside="pass")
model = make_pipeline(StandardScaler(), classifier).fit(X[:600], y[:600])

# A guarantee, from runs that the model has not seen.
limited = regions.limit_false_accepts(
    model, X[600:], y[600:], rate=0.02, confidence=0.99
)
fresh = np.random.default_rng(1).uniform(*bounds, (20_000, 2))
false_accepts = np.mean(limited.predict(fresh[~cures(fresh)]) == "pass")
print(f"{false_accepts:.1%} of failing runs are accepted")
assert false_accepts < 0.02

# The cheapest recipe. Over the faces alone it is a corner, which need not cure.
cost = [0.02, 0.15]  # per degree and per minute
corner = regions.minimize(limited, cost, bounds=bounds).x
recipe = regions.minimize(limited, cost, within=X[y == "pass"]).x
print(f"corner {corner.round()} cures: {cures(corner)}")
print(f"recipe {recipe.round()} cures: {cures(recipe)}")
assert cures(recipe)

# The nearest fix for a failed run whose time is set by the conveyor.
failed = [240, 33]
(fix,) = regions.nearest_inside(limited, [failed], fixed=[1])
print(f"the run {failed} would be accepted at {fix.round()}")

# Operating ranges, in any combination.
low, high = regions.largest_box(limited, bounds)
print(f"operate from {low.round()} to {high.round()}")
assert (limited.predict(list(product(*zip(low, high, strict=True)))) == "pass").all()

_, (left, right) = plt.subplots(1, 2, figsize=(12, 5.2), layout="constrained")
PolyhedronDisplay.from_estimator(model, X[:600], y[:600], ax=left)
left.set_title("The region learned from 600 runs")

grid = np.stack(np.meshgrid(*np.linspace(*bounds, 400).T), axis=-1)
points, (heats, times) = grid.reshape(-1, 2), grid.transpose(2, 0, 1)
accepted = limited.predict(points) == "pass"
right.contourf(heats, times, accepted.reshape(400, 400), [0.5, 1], colors="0.88")
right.contour(heats, times, cures(points).reshape(400, 400), [0.5], colors="0.3")
right.fill([], [], color="0.88", label="accepted after the limit")
right.plot([], [], color="0.3", label="the truth")
box = plt.Rectangle(low, *(high - low), fill=False, color="C0", linewidth=2)
right.add_patch(box).set_label("operating ranges")
right.plot(*corner, "X", color="C3", markersize=10, label="cheapest by the faces alone")
right.plot(*recipe, "*", color="C2", markersize=15, label="cheapest within good runs")
right.plot(*failed, "o", color="C1", label="a failed run and its fix")
right.annotate("", fix, failed, arrowprops={"arrowstyle": "->", "color": "C1", "lw": 2})
right.set_title("The region in use")
for ax, columns in [(left, 4), (right, 2)]:
    ax.set(xlabel=names[0], ylabel=names[1], ylim=(3, 92))
    ax.legend(*ax.get_legend_handles_labels(), loc="upper center", ncols=columns)

if len(sys.argv) > 1:
    plt.savefig(sys.argv[1])
else:
    plt.show()
