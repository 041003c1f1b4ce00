"""What the LLM judge reads of a corpus, and how near `estimate` comes to what a build spends.

    python benchmarks/llm.py whole/development --scratch DIR [--before CHECKOUT]

A mock endpoint counts with a real tokenizer. `--before` builds with another version's code too.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from llm_server import Call, LLMServer, Response, completion, verdict

TAGS = ["python", "code review", "testing", "github actions", "documentation"]


class Meter:
    """Answers each call, and counts it as a server with a ChatML template would."""

    def __init__(self, model: str) -> None:
        self.spent = defaultdict(Counter)
        self._tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
        self._lock = threading.Lock()

    def __call__(self, call: Call) -> Response:
        turns = (
            f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in call.body["messages"]
        )
        is_pair = "relation" in call.schema["properties"]
        # Half of the pairs are called duplicates, so that the clusters differ from those foreseen.
        relation = {"relation": ("distinct", "duplicate")[len(call.text) % 2]}
        reply = json.dumps(relation if is_pair else verdict(tags=TAGS))
        texts = ["".join(turns) + "<|im_start|>assistant\n", reply + "<|im_end|>"]
        read, written = map(len, self._tokenizer.encode_batch_fast(texts))
        with self._lock:
            self.spent["dedup" if is_pair else "llm"].update(
                calls=1, prompt_tokens=read, reply_tokens=written, tokens=read + written
            )
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        return completion(reply, usage=usage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--scratch", type=Path, required=True, help="for the warehouse")
    parser.add_argument("--before", type=Path, help="a checkout of another version")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM3-3B", help="a hub model")
    args, flags = parser.parse_known_args()
    warehouse = ["--warehouse", args.scratch / "warehouse"]
    build = ["--registry", args.corpus / "registry.yaml", *warehouse, *flags]

    def measure(name: str, env: dict | None = None) -> tuple[dict, str]:
        """A model's name that is new leaves no reply cached."""
        meter = Meter(args.tokenizer)
        with LLMServer(meter, models=[f"mock-{os.urandom(4).hex()}"]) as server:
            log = skillmill("build", *build, "--llm-url", server.url, env=env).stderr
        asked = "SELECT count(*) AS skills FROM verdicts WHERE judge LIKE 'llm:%'"
        [row] = json.loads(skillmill("sql", asked, *warehouse, "--format", "json", env=env).stdout)
        each = {key: round(n / row["skills"], 2) for key, n in meter.spent["llm"].items()}
        print(f"{name}: {row['skills']:,} skills; for each, {each}")
        return meter.spent, log

    estimated = json.loads(skillmill("estimate", *build, "--format", "json").stdout)
    spent, log = measure("this version")
    for row in (row for row in estimated if row["step"] in spent):
        for key, real in spent[row["step"]].items():
            print(f"{row['step']} {key}: spent {real:,}, estimated {row[key] / real - 1:+.1%}")
    print(*re.findall(r".* prompt tokens .*", log), sep="\n")
    if args.before:
        measure("before", os.environ | {"PYTHONPATH": str(args.before / "pipeline")})


def skillmill(*args: object, env: dict | None = None) -> subprocess.CompletedProcess:
    command = [sys.executable, "-m", "skillmill", *map(str, args)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done


if __name__ == "__main__":
    main()
