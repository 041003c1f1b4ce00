"""From a skill's stored bytes to every text that an agent or a host would read."""
