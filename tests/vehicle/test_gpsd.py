import pytest

from edge_fer.vehicle import gpsd


@pytest.mark.parametrize("line", [b"junk", b'{"a":' + b"[" * 60_000, b'{"class":"\xff"}'], ids=len)
def test_a_line_that_cannot_be_read_is_no_reading(line):
    assert gpsd._reading(line) is None
