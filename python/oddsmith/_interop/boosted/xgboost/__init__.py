"""The importer of XGBoost's models."""
