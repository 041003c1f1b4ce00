import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["build.pruning", "check.results"])
def test_a_package_never_hides_the_function_of_its_name(module):
    name = module.partition(".")[0]
    program = f"import skillmill.{module}; from skillmill import {name}; print({name}.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{name}\n"
