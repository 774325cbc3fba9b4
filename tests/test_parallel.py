import threading
from contextlib import closing

import pytest

from edge_fer.parallel import one_ahead


def test_reading_ahead_gives_every_item_before_the_error_that_follows_them():
    def items():
        yield from range(50)
        raise OSError("cut off")

    seen = []
    with pytest.raises(OSError, match="cut off"):
        for item in one_ahead(items()):
            seen.append(item)
    assert seen == list(range(50))


def test_closing_waits_for_the_item_that_is_being_made_and_makes_no_more():
    made, may_go_on = [], threading.Event()

    def items():
        for item in range(50):
            yield item
            may_go_on.wait(5)
            made.append(item + 1)

    with closing(one_ahead(items())) as ahead:
        assert next(ahead) == 0
        threading.Timer(0.05, may_go_on.set).start()
    assert made == [1]
