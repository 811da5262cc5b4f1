"""Score a request with the rule that train_lightgbm_rule.py saved.

This needs only oddsmith, NumPy and narwhals: not LightGBM, scikit-learn or pandas.

Usage: python score_application.py rule.odd
"""

import json
import sys

import oddsmith as od

REQUEST = """{
    "Seniority": 0, "Home": "rent", "Time": 48, "Age": 23, "Marital": null, "Records": "yes",
    "Job": "partime", "Expenses": 45, "Income": null, "Assets": 0, "Debt": 0, "Amount": 1200,
    "Price": 1400
}"""

rule = od.load(sys.argv[1])
application = json.loads(REQUEST)
probability, label = rule.probability(application, "bad")[0], rule.predict(application)[0]
print(f"P(bad) = {probability:.2f}, so the loan is classified as {label}.")
