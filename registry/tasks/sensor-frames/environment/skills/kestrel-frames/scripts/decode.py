"""Print the temperatures in a Kestrel K2 log, less its damaged frames."""

import json
import sys
from pathlib import Path

frames = map(bytes.fromhex, Path(sys.argv[1]).read_text().split())
counts = [low | high << 8 for _, low, high, check in frames if low ^ high ^ 0x5A == check]
print(json.dumps([count / 8 - 40 for count in counts]))
