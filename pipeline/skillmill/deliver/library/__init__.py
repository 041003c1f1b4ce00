"""Libraries: the skills that agents write, and the tools with which they save and run them."""
