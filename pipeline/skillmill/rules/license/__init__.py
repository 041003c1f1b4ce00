"""Decides per skill, from its evidence and the policy, whether it may be redistributed."""
