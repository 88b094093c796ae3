"""Classify strings: simulated DNA that is active if it has all of three motifs."""

import sys
from functools import cache
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import train_test_split

from polyhedral_sklearn import ProperPolyhedralClassifier
from polyhedral_sklearn.inspection import PolyhedronDisplay

rng = np.random.default_rng(0)
motifs = ["TATA", "CCGG", "GACT"]
words = ["".join(letters) for letters in product("ACGT", repeat=4)]


@cache
def counts(text):
    """Count how often each four-letter word occurs."""
    found = [words.index(text[start : start + 4]) for start in range(len(text) - 3)]
    return np.bincount(found, minlength=len(words)).astype(float)


def spectrum(A, B):
    """Count the pairs of equal four-letter substrings."""
    return np.inner([counts(a) for a in A], [counts(b) for b in B])


def sequence():
    """Shuffle random words with several copies of each motif, or none."""
    copies = rng.choice([0, 2, 3, 4], size=3)
    pieces = [*np.repeat(motifs, copies), *rng.choice(words, 3)]
    return "".join(rng.permutation(pieces))


X = [sequence() for _ in range(1000)]
y = ["active" if all(motif in row for motif in motifs) else "silent" for row in X]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

accuracy = {}
for t in 1, 3:
    model = ProperPolyhedralClassifier(t, 0.15, kernel=spectrum, inside="negative")
    accuracy[t] = model.fit(X_train, y_train).score(X_test, y_test)
    print(f"t={t}: held-out accuracy {accuracy[t]:.1%}")

# A face is a function of any string, so ask each for the word that it rates highest.
found = [words[best] for best in model.face_scores(words).argmax(axis=0)]
print("each face's favourite word:", *found)
assert sorted(found) == sorted(motifs)
assert accuracy[3] > accuracy[1] + 0.05

ax = PolyhedronDisplay.from_estimator(model, X_test, y_test).ax_
ax.set_yticks(range(3), [f"face {j}\n{word}" for j, word in enumerate(found)])
ax.figure.set_size_inches(8, 4)

if len(sys.argv) > 1:
    plt.savefig(sys.argv[1])
else:
    plt.show()
