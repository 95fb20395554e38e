"""Fixtures for every black-box suite. `tests/run` starts each suite in the place that it needs."""
import contextlib

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def start_cristat():
    """Gives a function that starts a cristat, which ends with the test."""
    from support.cristat import Cristat  # only now, so that its assertions are rewritten

    with contextlib.ExitStack() as started:
        yield lambda *flags, **options: started.enter_context(Cristat(*flags, **options))
