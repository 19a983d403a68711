"""Fixtures for the tests of tensors."""

import pytest

pytest.register_assert_rewrite("cases")


@pytest.fixture(params=["cpu", "sim"])
def on(request):
    """Runs a test on each device of tensors that needs no GPU."""
    return request.param
