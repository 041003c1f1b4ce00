"""Train, validation and test sets of a release, with no family of skills on two sides."""
