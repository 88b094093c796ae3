"""From a raw table, with categories and missing values, to printed rules and SQL."""

import sqlite3
import sys
from contextlib import closing

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from polyhedral_sklearn import PolyhedralRuleClassifier
from polyhedral_sklearn.inspection import export_sql, export_text, rejection_reasons

# Simulated loans. One is repaid if the borrower can afford it and is also settled.
random, n = np.random.default_rng(0), 2000
loans = pd.DataFrame(
    {
        "income": random.lognormal(8, 0.35, n).round(-1),
        "payment": random.uniform(100, 1200, n).round(),
        "years_in_job": random.exponential(6, n).round(1),
        "age": random.integers(20, 70, n),
        "home": random.choice(["own", "rent", "family"], n),
        "arrears": random.choice(["no", "yes"], n, p=[0.8, 0.2]),
        "region": random.choice(["north", "south", "east", "west"], n),
    }
)
affordable = 1 + 0.0015 * loans.income - 0.005 * loans.payment
settled = 1.5 + 0.3 * loans.years_in_job - 1.5 * (loans.home == "rent")
settled -= 3 * (loans.arrears == "yes")
repaid = random.random(n) < expit(np.minimum(affordable, settled))
outcome = np.where(repaid, "repaid", "defaulted")
loans.loc[random.random(n) < 0.08, "income"] = np.nan
train, test, y_train, y_test = train_test_split(loans, outcome, random_state=0)

encoder = make_column_transformer(
    (OneHotEncoder(drop="if_binary"), ["home", "arrears", "region"]),
    remainder=SimpleImputer(strategy="median"),
)


def fitted(classifier):
    steps = [("encode", clone(encoder)), ("classify", classifier)]
    return Pipeline(steps).fit(train, y_train)


def auc(model):
    return 100 * roc_auc_score(y_test, model.predict_proba(test)[:, 1])


model = fitted(PolyhedralRuleClassifier(max_terms=5))
print(export_text(model))
print(next(failed[0] for failed in rejection_reasons(model, test) if failed))

sql = export_sql(model)
print(sql)
with closing(sqlite3.connect(":memory:")) as database:
    test.to_sql("loans", database)
    answers = [label for (label,) in database.execute(f"SELECT {sql} FROM loans")]
assert answers == model.predict(test).tolist()

sizes = [1, 2, 3, 5, 8]
rules = [auc(fitted(PolyhedralRuleClassifier(size))) for size in sizes]
trees = [
    auc(fitted(DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0)))
    for size in sizes
]
assert auc(model) > max(trees)

figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
axes.plot(sizes, rules, "o-", label="short rules")
axes.plot(sizes, trees, "s--", label="decision tree")
axes.set(xlabel="most terms, or splits", ylabel="held-out AUC, %", xticks=sizes)
axes.legend(frameon=False)

if len(sys.argv) > 1:
    plt.savefig(sys.argv[1])
else:
    plt.show()
