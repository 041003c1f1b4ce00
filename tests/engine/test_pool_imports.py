import subprocess
import sys

PROGRAM = "from skillmill.engine import pool; print(pool.processes(1).submit(abs, -2).result())"


def test_no_process_of_a_pool_imports_from_the_current_folder(tmp_path):
    for module in ("loky", "multiprocessing", "pickle"):
        (tmp_path / f"{module}.py").write_text("open('imported', 'w')\n")
    command = [sys.executable, "-P", "-c", PROGRAM]
    assert subprocess.check_output(command, cwd=tmp_path, timeout=120) == b"2\n"
    assert not (tmp_path / "imported").exists()
