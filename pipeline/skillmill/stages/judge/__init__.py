"""Stage 4: judge the members of each cluster in turn, until one passes the safety gate."""
