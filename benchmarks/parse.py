"""What the parser makes of a corpus, beside plain PyYAML, and the token estimate's error."""

import argparse
import random
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import yaml

from skillmill.core.tokens import estimate_tokens
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import parse_document

_BLOCK = re.compile(rb"\s*---[ \t\r]*\n(.*?)\n---", re.S)
_DESCRIBED = re.compile(rb"^description:", re.M | re.I)


def plain_yaml_reads(block: bytes) -> bool:
    try:
        fields = yaml.load(block, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError):
        return False
    return isinstance(fields, dict) and bool(fields.get("description"))


def parse_all(corpus: Path) -> list[str]:
    """Print the tallies, and return the distinct bodies."""
    paths = sorted(path for path in corpus.rglob("*") if path.name.lower() == "skill.md")
    reasons, repairs, described, seconds = Counter(), Counter(), Counter(), Counter()
    bodies = set()
    for path in paths:
        data, document = path.read_bytes(), None
        start = time.process_time()
        try:
            document = parse_document(data, path.relative_to(corpus).as_posix(), corpus.name)
        except Rejection as rejection:
            reasons[rejection.reason.value] += 1
        middle = time.process_time()
        block = _BLOCK.match(data)
        plain = bool(block) and plain_yaml_reads(block[1])
        seconds.update(skillmill=middle - start, PyYAML=time.process_time() - middle)
        if block and _DESCRIBED.search(block[1]):
            described.update(files=1, skillmill=int(not document), PyYAML=int(not plain))
        if document:
            repairs.update(document.repairs)
            bodies.add(document.body)
    print(f"{len(paths)} files\nrejected: {dict(reasons)}\nrepaired: {dict(repairs)}")
    print(f"{described['files']} have front matter with a description key")
    for parser, spent in seconds.items():
        share = described[parser] / described["files"]
        each = 1000 * spent / len(paths)
        print(f"{parser}: rejects {described[parser]} of them ({share:.2%}), {each:.2f} ms a file")
    return sorted(bodies)


def check_tokens(bodies: list[str]) -> None:
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    tekken = MistralTokenizer.v3(is_tekken=True).instruct_tokenizer.tokenizer
    bodies = [body for body in bodies if 300 <= len(body) <= 50_000]
    wide = [body for body in bodies if len(body.encode()) > 1.3 * len(body)]
    for title, pool in {"all": bodies, "non-Latin": wide}.items():
        chosen = random.Random(1).sample(pool, min(300, len(pool)))
        counts = [len(tekken.encode(body, bos=False, eos=False)) for body in chosen]
        for method, guess in {"ours": estimate_tokens, "length / 4": lambda t: len(t) / 4}.items():
            errors = [abs(guess(body) / n - 1) for body, n in zip(chosen, counts, strict=True)]
            cuts = statistics.quantiles(errors, n=20)
            print(f"{title}, {method}: median error {cuts[9]:.1%}, 95th percentile {cuts[18]:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokens", action="store_true", help="needs mistral-common")
    arguments = parser.parse_args()
    distinct = parse_all(arguments.corpus)
    if arguments.tokens:
        check_tokens(distinct)
