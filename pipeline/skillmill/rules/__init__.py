"""What is decided about one skill. A rule knows no warehouse, no Beam and no other skill."""
