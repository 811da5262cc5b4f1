"""Detect a non-monotone score in simulated data, and transform it to a likelihood ratio."""

import numpy as np

import oddsmith as od

rng = np.random.default_rng(0)
y = rng.random(20_000) < 0.3
score = rng.normal(y * 1.0, 1 + y * 2.0)  # Positives have a higher mean and variance.
train, test = slice(0, 10_000), slice(10_000, None)

print(od.roc(y[train], score[train]).monotonicity())
likelihood_ratio = od.LikelihoodRatio().fit(score[train], y[train]).predict(score[test])
print("AUC before", od.roc(y[test], score[test]).auc_interval())
print("AUC after ", od.roc(y[test], likelihood_ratio).auc_interval())
