import json
from pathlib import Path

EXPECTED = {"rent": 105000, "supplies": 9600, "travel": 32730}

balances = json.loads(Path("/root/balances.json").read_text())
assert isinstance(balances, dict), "the balances must be an object"
assert EXPECTED.keys() <= balances.keys(), "some accounts are missing"
assert balances == EXPECTED, f"wrong balances: {balances}"
