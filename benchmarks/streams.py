"""Whether a learning curve that is planted in a scripted model comes back from a whole run.

    python benchmarks/streams.py SCRATCH --rise 0.6

The model passes 30% of the steps. Once it has a skill, that grows in a line by `--rise` over the
stream. It tries to write a skill in both arms.
"""

import argparse
import os
import random
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from llm_server import LLMServer
from stream_fixtures import planted, write_stream
from trial_fixtures import model_flags

STEPS = 100
SKILLMILL = [sys.executable, "-m", "skillmill"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rise", type=float, required=True)
    arguments = parser.parse_args()
    rise, stream = arguments.rise, write_stream(arguments.scratch / "words", STEPS)

    def is_right(step: int, skilled: bool) -> bool:
        return random.Random(f"{step} {skilled}").random() < 0.3 + skilled * rise * step / STEPS

    os.environ["LOCAL_API_KEY"] = "dummy"
    os.environ["SKILLMILL_WAREHOUSE"] = str(arguments.scratch / f"rise-{rise}")
    with LLMServer(planted(is_right)) as server:
        flags = ["--arms", "history,learn", "--trials", "1", *model_flags(server)]
        subprocess.run([*SKILLMILL, "eval", "run", stream, *flags], check=True)
    middle = f"0.5 + {STEPS} * coalesce((quarter - 0.5) / 4, 0.5)"
    query = f"""
        SELECT quarter, {100 * rise / STEPS} * ({middle}) AS planted, gain, gain_low, gain_high
        FROM learning WHERE scope <> 'all'"""
    subprocess.run([*SKILLMILL, "sql", query], check=True)


if __name__ == "__main__":
    main()
