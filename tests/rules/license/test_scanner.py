import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from skillmill.core.errors import RunError
from skillmill.rules.license.catalog import standard_text
from skillmill.rules.license.scanner import InterruptedScanError, Scanner, TooSlowError
from skillmill.stages.license import steps as identifying
from skillmill.stages.license.steps import identify
from skillmill.warehouse import blobs

# Shuffled licence prose matches a little of everything, which is ScanCode's worst case.
SLOW = " ".join(sorted(standard_text("GPL-3.0-only").split(". ") * 2, key=len))


def children():
    return {child.pid for child in psutil.Process().children()}


def test_a_slow_text_is_stopped_and_so_is_a_child_that_hangs():
    before = children()
    with closing(Scanner(cpu_seconds=0.2, wall_seconds=5)) as scanner:
        with pytest.raises(TooSlowError, match=r"more than 0\.2 seconds"):
            scanner.scan(SLOW, True)
        assert [found for found, _ in scanner.scan(standard_text("Zlib"), False)] == ["Zlib"]

        (child,) = children() - before
        mapped = [region.path for region in psutil.Process(child).memory_maps()]
        assert not [path for path in mapped if "libmagic" in path]

        psutil.Process(child).send_signal(signal.SIGINT)
        assert scanner.scan(standard_text("Zlib"), False), "Ctrl-C is not a verdict on the text"

        psutil.Process(child).suspend()
        with pytest.raises(InterruptedScanError, match="within 5 seconds"):
            scanner.scan(SLOW * 2, False)
        assert children() == before


@pytest.mark.parametrize(("error", "scans"), [(TooSlowError, 1), (InterruptedScanError, 2)])
def test_only_a_verdict_that_would_recur_is_cached(layout, monkeypatch, error, scans):
    scanned = []

    def scan(self, text, approximate):
        scanned.append(text)
        raise error("took too long")

    monkeypatch.setattr(identifying.Scanner, "scan", scan)
    sha256 = blobs.put(layout, standard_text("Zlib").encode())
    assert [identify(layout, [sha256])[sha256].doubt for _ in range(2)] == ["took too long"] * 2
    assert len(scanned) == scans


def test_a_broken_install_fails_the_run(tmp_path, monkeypatch):
    (tmp_path / "licensedcode.py").write_text("raise ImportError('no such plugin')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(RunError, match="ScanCode did not load: ImportError: no such plugin"):
        Scanner().scan("text", False)


def test_the_child_ends_when_a_script_is_killed(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import threading, psutil\n"
        "from skillmill.rules.license.scanner import Scanner\n"
        "threading.Thread(target=Scanner().scan, args=('text', False)).start()\n"
        "while not psutil.Process().children(): pass\n"
        "print(psutil.Process().children()[0].pid, flush=True)\n"
        "input()\n"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, script], stdin=pipe, stdout=pipe) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, alive = psutil.wait_procs([child], timeout=30)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
