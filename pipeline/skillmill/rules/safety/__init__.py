"""Static safety analysis of a skill and its bundle. `analysis.analyse` is the way in."""
