"""`skillmill review`: a local web page for reading skills and ruling on them."""
