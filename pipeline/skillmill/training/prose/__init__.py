"""Fits the two models that read a skill's prose for the safety scan."""
