"""The importer of LightGBM's models."""
