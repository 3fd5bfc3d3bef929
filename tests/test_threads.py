"""Work that is done ahead comes in order, goes only so far, and passes its errors on."""

import threading
from itertools import count

import pytest

from tidegate.threads import mapped_ahead, read_ahead


def test_results_keep_their_order_when_a_later_one_is_ready_first():
    second_is_done = threading.Event()

    def work(item):
        if item == 1:
            second_is_done.set()
        assert second_is_done.wait(30)
        return -item

    assert list(mapped_ahead(work, range(5), threads=2, ahead=1)) == [0, -1, -2, -3, -4]


def test_only_so_many_items_are_taken_ahead():
    items = count()
    assert next(mapped_ahead(str, items, threads=2, ahead=3)) == "0"
    assert next(items) == 4


@pytest.mark.parametrize("ahead", [read_ahead, lambda items: mapped_ahead(int, items, threads=1, ahead=0)])
def test_an_error_comes_after_the_items_before_it(ahead):
    results = ahead(map(int, ["1", "2", "x"]))
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(ValueError, match="x"):
        next(results)
