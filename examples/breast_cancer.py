"""Compare four models by cross-validation, then fit a cost-based decision rule with the best.

The data is the Wisconsin diagnostic breast cancer set (Wolberg, Street and Mangasarian, 1995), as
bundled with scikit-learn. With a path argument, the script also saves the report as HTML.
"""

import sys

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import oddsmith as od

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

models = {
    "KNN": od.KNN(10, standardize=True, smoothing=1),
    "LDA": od.LDA(),
    "QDA": od.QDA(shrinkage="auto"),
    "Naive Bayes": od.NaiveBayes(),
}
comparison = od.compare(models, X_train, y_train)
print(f"Out of fold, on {len(y_train)} rows, with paired 95% intervals:\n{comparison}")

best_name = comparison.best()
costs = od.Costs(fp=1, fn=10)
print(
    f"\n{best_name} has the least log loss. Malignant is positive; a miss costs ten false alarms."
)
for threshold in (0.5, costs):
    rule = od.DecisionRule(models[best_name], threshold, pos_label="malignant").fit(
        X_train, y_train
    )
    confusion = od.confusion(y_test, rule.predict(X_test), pos_label="malignant")
    mean_cost = confusion.cost(costs)
    print(f"\nOn new rows, at {rule.threshold_:.3f}, the mean cost is {mean_cost:.3f}:")
    print(confusion)

probability = rule.probability(X_test, "malignant")
title = f"{best_name} on held-out breast masses"
report = od.report(y_test, probability, pos_label="malignant", costs=costs, title=title)
print(f"\n{report}")
for output_path in sys.argv[1:]:
    report.save_html(output_path)
    print(f"\nThe same, with plots, is in {output_path}")
