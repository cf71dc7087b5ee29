import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier
from typing import Any

import pytest

from dict_runtime import Device, DeviceMap, Dict
from dict_runtime.rpc import DeviceMapError

THREADS = 8


def together(work):
    """The results of `work(number)` on eight threads that are switched as often as can be."""
    barrier, interval = Barrier(THREADS), sys.getswitchinterval()

    def start(number):
        barrier.wait()
        return work(number)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(start, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("key_type", [float, Any])
def test_no_write_is_lost_and_no_wrong_type_is_seen(key_type):
    d = Dict[key_type, float]()

    def work(number):
        for key in map(float, range(number, 2000, THREADS)):
            d[key] = 1
            d.update({-key - 1: 2})
            with suppress(TypeError):
                d.update({0.5: 3, key: "x"})
            assert type(d[key]) is type(d.setdefault(0.25, number)) is float
            if key % 100 < THREADS:
                assert 0.5 not in d.copy()
                assert 0.5 not in type(d)(d)

    together(work)
    assert len(d) == 4001


def test_each_entry_is_popped_once():
    d = Dict[int, int](dict.fromkeys(range(8000), 0))

    def work(number):
        popped = []
        for key in range(10_000 + number, 18_000, THREADS):
            d[key] = 0
            popped += [d.popitem(last=False)[0], d.popitem(last=bool(number % 2))[0]]
        return popped

    popped = sorted(key for keys in together(work) for key in keys)
    assert popped == [*range(8000), *range(10_000, 18_000)]


def test_all_threads_get_the_same_devices_and_classes():
    classes = [type(f"Class{number}", (), {}) for number in range(100)]

    def work(number):
        return [Device(f"hpu:{n}") for n in range(5000)] + [Dict[str, cls] for cls in classes]

    first, *others = together(work)
    assert all(ours is theirs for other in others for ours, theirs in zip(first, other))


def test_a_device_map_stays_one_to_one():
    m = DeviceMap()

    def work(number):
        for turn in range(1500):
            with suppress(DeviceMapError):
                m[number] = turn % 3
            with suppress(DeviceMapError):
                m.setdefault(number + THREADS, turn % 4)
            targets = list(m.copy().values())
            assert len(set(targets)) == len(targets)
            m.pop(number + THREADS * (turn % 2), None)

    together(work)
