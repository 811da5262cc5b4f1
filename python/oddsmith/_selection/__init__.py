"""Model comparison and hyperparameter tuning."""
