"""Running a build from start to end, and pruning what builds leave behind."""
