import pytest

from edge_fer.perception.face.occupant import Occupant
from edge_fer.perception.face.square import Square

DRIVER = Square(600 + 200j, 200)
BESIDE, BEHIND, LARGER = Square(100 + 200j, 190), Square(450 + 150j, 90), Square(100 + 200j, 300)


@pytest.fixture
def occupant():
    seated = Occupant()
    seated.take(DRIVER, 0.0)
    return seated


def test_a_lost_driver_is_taken_back_at_once_and_others_must_wait(occupant):
    assert occupant.may_take(Square(700 + 260j, 170), 0.1)
    assert [occupant.may_take(BESIDE, time_s) for time_s in (1, 3)] == [False, True]
    assert [occupant.may_take(BEHIND, time_s) for time_s in (9, 11)] == [False, True]


def test_a_face_that_was_seen_beside_the_driver_waits_longer(occupant):
    assert not occupant.compare(BESIDE, 0.0)
    assert occupant.has_rival(5.0)
    assert [occupant.may_take(BESIDE, time_s) for time_s in (9, 11)] == [False, True]


def test_a_kept_seat_goes_to_no_passenger_and_the_driver_returns_as_the_same_person(occupant):
    occupant.keep_seat(500.0)
    assert not occupant.may_take(BESIDE, 501.0)
    occupant.take(DRIVER, 501.0)
    assert occupant.person == 1
    occupant.take(DRIVER, 600.0)
    assert occupant.person == 2


def test_a_larger_face_wins_only_if_it_stays(occupant):
    looks = [LARGER, LARGER, None, LARGER, LARGER, LARGER, LARGER]
    won = [occupant.compare(other, index / 2) for index, other in enumerate(looks)]
    assert won == [False] * 6 + [True]


def test_a_small_face_is_no_rival(occupant):
    occupant.compare(BEHIND, 1.0)
    assert not occupant.has_rival(1.0)
