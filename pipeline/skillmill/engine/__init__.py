"""Beam, and the process pool inside its heavy steps. Nothing here knows what a skill is."""
