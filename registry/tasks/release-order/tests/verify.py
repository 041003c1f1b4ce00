from pathlib import Path

EXPECTED = ["2.9-oak", "2.9-elm", "2.9", "2.9-ash", "2.10-oak", "2.10-elm", "2.10"]

tags = Path("/root/ordered.txt").read_text().split()
assert set(EXPECTED) <= set(tags), "some tags are missing"
assert tags == EXPECTED, f"wrong order: {tags}"
