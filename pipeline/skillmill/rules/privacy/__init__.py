"""Personal data in a skill: finding it, and taking it out."""
