"""Fitting the embedded judge, and fine-tuning the models of search."""
