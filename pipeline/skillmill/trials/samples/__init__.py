"""Small benchmarks of our own, and scripted models that play them, so that no key is needed."""
