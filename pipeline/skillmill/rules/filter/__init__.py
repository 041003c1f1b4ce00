"""Tell a skill from a file that parses as one but was never meant to be used."""
