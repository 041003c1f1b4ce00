"""Before the stages: fetch everything that the sources lead to."""
