"""The short form of the churn in tests/soak."""
from support import churn


def test_a_hundred_starts_and_exits_leak_nothing(cristat):
    churn.assert_nothing_leaks(cristat, 100)
