"""Plot the decision boundaries of four models on simulated data, and save them as a PNG file."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import oddsmith as od
from oddsmith import plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path")
output_path = parser.parse_args().path

# Three classes: a crescent, a spherical Gaussian inside it, and an elongated Gaussian.
rng = np.random.default_rng(0)
class_size = 90
angle = rng.uniform(0.3, 3.6, class_size)
crescent = 2.2 * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(
    0, 0.35, (class_size, 2)
)
spherical = rng.normal([0, 0.2], 0.6, (class_size, 2))
elongated = rng.multivariate_normal([1.7, -0.9], [[0.8, 0.55], [0.55, 0.65]], class_size)
X, y = np.vstack([crescent, spherical, elongated]), np.repeat(["A", "B", "C"], class_size)

models = {
    "LDA": od.LDA(),
    "QDA": od.QDA(),
    "KNN, k = 15": od.KNN(15),
    "Random forest": od.RandomForest(min_samples_leaf=5),
}
figure, axes = plt.subplots(1, len(models), figsize=(11, 2.9), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    plot.boundary(model.fit(X, y), X, y, thresholds=(), ax=ax)
    ax.set(title=name, xlabel="", ylabel="", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.get_legend().remove()
figure.savefig(output_path, dpi=100)
