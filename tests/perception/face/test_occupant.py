import pytest

from edge_fer.perception.face.occupant import Occupant
from edge_fer.perception.face.square import Square

DRIVER = Square(600 + 200j, 200)
BESIDE, BEHIND, LARGER = Square(50 + 200j, 190), Square(450 + 150j, 90), Square(100 + 200j, 400)
LEANING, KNOCKED = Square(100 + 200j, 290), Square(300 + 250j, 200)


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
    others = [LARGER, LARGER, None, LARGER, LARGER, LARGER, LARGER]
    won = [occupant.compare(other, index / 2) for index, other in enumerate(others)]
    assert won == [False] * 6 + [True]


def looks(occupant, other, from_s, to_s):
    """When that face wins, if it does."""
    times_s = (from_s + look / 2 for look in range(round(2 * (to_s - from_s))))
    return next((time_s for time_s in times_s if occupant.compare(other, time_s)), None)


def test_a_passenger_who_leans_across_gives_the_seat_back(occupant):
    assert looks(occupant, LEANING, 1, 10) == 4
    occupant.take(LEANING, 4)
    assert looks(occupant, DRIVER, 5, 10) is None
    occupant.follow(BESIDE, 10)
    assert looks(occupant, DRIVER, 10, 20) == 11.5
    occupant.take(DRIVER, 11.5)
    assert looks(occupant, BESIDE, 12, 30) is None


def test_and_never_has_it_while_the_driver_is_in_danger(occupant):
    for time_s in range(1, 20):
        occupant.keep_seat(time_s)
        assert not occupant.compare(LEANING, time_s)


def test_a_kept_seat_does_not_lock_out_a_driver_whose_camera_was_knocked(occupant):
    occupant.keep_seat(3.0)
    assert occupant.may_take(KNOCKED, 3.0)


def test_a_small_face_is_no_rival(occupant):
    occupant.compare(BEHIND, 1.0)
    assert not occupant.has_rival(1.0)
