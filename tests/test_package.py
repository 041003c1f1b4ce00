import subprocess
import sys


def test_the_package_called_build_never_hides_the_function():
    program = "import skillmill.build.pruning, skillmill; print(skillmill.build.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "build\n"
