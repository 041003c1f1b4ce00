"""Run the static analyser of Cisco's skill-scanner, which needs no network, on some folders.

Reads a JSON list of folders. For each that the scanner can load, prints a line with the CPU time
and the findings by which it calls the skill unsafe.
"""

import json
import logging
import sys
import time

from skill_scanner.core.analyzers.static import StaticAnalyzer
from skill_scanner.core.scanner import SkillScanner

logging.disable(logging.CRITICAL)
scanner = SkillScanner(analyzers=[StaticAnalyzer()])
for folder in json.load(sys.stdin):
    started = time.process_time()
    try:
        result = scanner.scan_skill(folder)
    except Exception:
        continue
    seconds = time.process_time() - started
    grave = [
        [each.rule_id, each.file_path, each.line_number, (each.snippet or each.title)[:200]]
        for each in result.findings
        if each.severity.name in ("HIGH", "CRITICAL")
    ]
    print(json.dumps({"folder": folder, "seconds": seconds, "findings": grave}), flush=True)
