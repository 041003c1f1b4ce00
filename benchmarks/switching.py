"""How often the intervals of `switching` hold a planted entropy, with a cost and without one.

python benchmarks/switching.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from chain_fixtures import coverage

SWITCHES = 1000

if __name__ == "__main__":
    print("pairs  entropy 1.5  entropy 1")
    for pairs in (5, 10, 40):
        costly, free = (coverage(kept, pairs, SWITCHES) for kept in (0.625, 1))
        print(f"{pairs:5}  {costly:11.1%}  {free:9.1%}")
