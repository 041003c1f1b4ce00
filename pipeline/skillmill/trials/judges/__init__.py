"""`eval judge`: how far a judge agrees with labels, or with another judge, on a sample."""
