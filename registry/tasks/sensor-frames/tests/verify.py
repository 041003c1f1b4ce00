import json
from pathlib import Path

EXPECTED = [21.5, 21.75, -3.25, 0, 35.125]

temperatures = json.loads(Path("/root/temperatures.json").read_text())
assert isinstance(temperatures, list), "the temperatures must be a list"
assert len(temperatures) >= len(EXPECTED), "some readings are missing"
assert temperatures == EXPECTED, f"wrong temperatures: {temperatures}"
