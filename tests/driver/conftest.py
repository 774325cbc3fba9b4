import pytest


@pytest.fixture(params=[5, 15, 30])
def fps(request):
    return request.param
