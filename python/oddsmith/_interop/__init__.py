"""Interoperation with other libraries' estimators."""
