"""The score of a skill in which nothing grave was found, and the open risks that cap it."""
