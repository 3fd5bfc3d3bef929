"""Work that is done ahead comes in order, goes only so far, and passes its errors on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

from tidegate.threads import lent, mapped_ahead, read_ahead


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


@pytest.mark.parametrize(
    "ahead", [lambda work, items: read_ahead(map(work, items)), partial(mapped_ahead, threads=2, ahead=1)]
)
def test_closing_does_not_wait_for_the_work_under_way(ahead):
    has_begun, may_go_on, finished = threading.Event(), threading.Event(), []

    def work(item):
        if item == 1:
            has_begun.set()
            finished.append(may_go_on.wait(5))
        return item

    results = ahead(work, range(3))
    assert next(results) == 0 and has_begun.wait(30)
    results.close()
    assert not finished
    may_go_on.set()


def test_lent_items_end_with_the_block():
    with lent(count()) as items:
        assert next(items) == 0
    assert list(items) == []


def test_a_stalled_item_does_not_hold_the_block_for_ever(monkeypatch):
    monkeypatch.setattr("tidegate.threads._LAST_ITEM_SECONDS", 0.01)
    has_begun, may_go_on = threading.Event(), threading.Event()

    def stalling():
        has_begun.set()
        yield may_go_on.wait(30)

    with ThreadPoolExecutor(1) as pool:
        with lent(stalling()) as items:
            coming = pool.submit(list, items)
            assert has_begun.wait(30)
        may_go_on.set()
        assert coming.result() == [True]
