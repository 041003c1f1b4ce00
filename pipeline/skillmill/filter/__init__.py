"""Stage 2: drop what parses as a skill but was never meant to be used as one."""
