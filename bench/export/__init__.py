"""Trained models as folders that predict without Ray, the data or the results."""
