"""Skill²-Bench: what it costs a model to switch from one kind of reasoning to another."""
