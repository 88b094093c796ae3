"""Find subtypes: told only who is ill, the faces sort the patients by disease."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from polyhedral_sklearn import PolyhedralSubtypeClassifier
from polyhedral_sklearn.inspection import PolyhedronDisplay

# Volumes of 24 regions. Each disease shrinks four of them, by a severity of its own.
random = np.random.default_rng(0)
disease = np.repeat([-1, 0, 1, 2], [200, 90, 60, 40])
patient = disease >= 0
X = random.normal(size=(len(disease), 24))
X += random.normal(size=(len(X), 2)) @ random.uniform(0, 3, (2, 24))  # head size, age
for k in range(3):
    severity = random.uniform(1.5, 3.5, size=(np.sum(disease == k), 1))
    X[disease == k, 8 * k : 8 * k + 4] -= severity
y = np.where(patient, "patient", "control")

model = PolyhedralSubtypeClassifier(inside="control").fit(X, y)
clusters = KMeans(3, n_init=10, random_state=0).fit_predict(X[patient])

ours = adjusted_rand_score(disease[patient], model.subtypes_[patient])
peer = adjusted_rand_score(disease[patient], clusters)
print("stability:", {k: round(value, 2) for k, value in model.stability_.items()})
print("patients in each subtype:", np.bincount(model.subtypes_[patient]))
print(f"adjusted Rand index with the diseases: {ours:.2f}; k-means has {peer:.2f}")
assert model.n_subtypes_ == 3
assert ours > 0.9 > 0.2 > peer

layout = [["scores", j] for j in range(model.n_subtypes_)]
figure, axes = plt.subplot_mosaic(
    layout, width_ratios=[2, 1], figsize=(8, 4), layout="constrained"
)
PolyhedronDisplay.from_estimator(model, X, y, ax=axes["scores"])
axes["scores"].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
for j, normal in enumerate(model.coef_):
    axes[j].bar(range(24), normal, color="gray")
    axes[j].set(xticks=range(0, 24, 4), yticks=[], ylabel=f"face {j}")
axes[0].set_title("coefficient of each region", fontsize="medium")

if len(sys.argv) > 1:
    plt.savefig(sys.argv[1])
else:
    plt.show()
