"""The importer of CatBoost's JSON models."""
