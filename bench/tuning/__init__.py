"""Choosing each method's settings, with one budget for all and without a look at test labels."""
