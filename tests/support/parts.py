"""What happens to a test whose real part is missing."""
import os
import pathlib
import shutil

import pytest


def lacking(reason):
    """Skips the test, or fails it in CI, where every part can be had."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name, package):
    return shutil.which(name) or lacking(f"needs {name}, from {package}")


def optional_program(name):
    """For programs that no package provides: their tests are skipped in CI too."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def package(pattern):
    """A file of `./dev package`."""
    found = list((pathlib.Path(__file__).parents[2] / "dist").glob(pattern))
    return found[0] if found else lacking(f"needs dist/{pattern}, from ./dev package")
