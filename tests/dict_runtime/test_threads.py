import copy
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, Event
from typing import Any

import pytest

from dict_runtime import Device, DeviceMap, Dict, IValue, List
from dict_runtime.rpc import DeviceMapError
from tests.support import python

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


def race(container, write, call):
    """The classes of the errors that `call` meets while another thread keeps writing."""
    errors, finished = set(), Event()

    def work(number):
        turn = 0
        while number == 0 and not finished.is_set():
            write(container, turn := turn + 1)
        for _ in range(150 * (number == 1)):
            try:
                call(container)
            except Exception as error:
                errors.add(type(error))
        if number == 1:
            finished.set()

    together(work)
    return errors


DICT_CALLS = """
    repr(d) d.copy() d==d d!={} d|d {}|d copy.copy(d) type(d)(d) d.update(d) len(d) d.get(1)
    d.pop(1,0) d.setdefault(1,1) d.clear() d.__contains__(1)
""".split()  # noqa: SIM905
ITERATING_CALLS = """
    list(d) list(d.keys()) list(d.values()) list(reversed(d)) d.fromkeys(d,0).copy()
    d.keys()&{1} d.keys()|d.keys() d.keys()-{1} d.values().__contains__(1)
""".split()  # noqa: SIM905
LIST_CALLS = """
    repr(d) list(d) d.copy() d[:] d+d d*2 d==d d.sort() d.reverse() d.count(1) type(d)(d)
    d.insert(0,1) d.extend([1]) d.clear() copy.copy(d)
""".split()  # noqa: SIM905

# Without the GIL an iterator can meet a write, on a plain dict too.
WHILE_ITERATING = set() if getattr(sys, "_is_gil_enabled", lambda: True)() else {RuntimeError}


def write_an_entry(d, turn):
    d[turn % 40 + 2] = turn % 40 + 2
    d.pop((turn + 20) % 40 + 2, None)


def write_a_member(xs, turn):
    xs.append(turn)
    del xs[:-20]


@pytest.mark.parametrize(
    "cls", [Dict[int, int], Dict[Any, int], Dict[int | bool, int], DeviceMap, List[int]], ids=str
)
def test_a_method_is_as_safe_as_the_builtins(cls):
    is_list = issubclass(cls, list)
    write = write_a_member if is_list else write_an_entry
    texts = LIST_CALLS if is_list else [*DICT_CALLS, *ITERATING_CALLS, "(1, 1) in d.items()"]
    for text in [*texts, "pickle.dumps(d), copy.deepcopy(d)"]:
        allowed = WHILE_ITERATING if text in ITERATING_CALLS else set()
        if cls is DeviceMap:
            text = text.replace("d.fromkeys(d,0).copy()", "d.inverse(), d.merge(d)")
        call = eval(f"lambda d: ({text})", {"copy": copy, "pickle": pickle})
        allowed = allowed | race([] if is_list else {}, write, call)
        assert race(cls(), write, call) <= allowed, text


@pytest.mark.parametrize("cls", [Dict[int, int], Dict[Any, int], DeviceMap], ids=str)
def test_a_key_keeps_its_own_value_while_another_thread_writes(cls):
    def call(d):
        assert all(key == value for key, value in [*d.copy().items(), *list(d.items())])

    assert AssertionError not in race(cls(), write_an_entry, call)


@pytest.mark.parametrize("key_type", [int, Any])
def test_a_boxed_view_is_as_safe(key_type):
    def call(d):
        g = d.boxed()
        return list(g), list(g.values()), list(g.items()), g.pop(IValue(5), None), g == g

    assert race(Dict[key_type, int](), write_an_entry, call) <= WHILE_ITERATING


def test_a_sort_loses_no_append():
    xs = List[int]()

    def work(number):
        for value in range(number, 4000, THREADS):
            xs.append(value)
            if number % 2:
                xs.sort()

    together(work)
    assert sorted(xs) == [*range(4000)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_inherits_no_held_lock():
    code = """if True:
        import itertools, os, signal, sys, threading
        from dict_runtime import Device, DeviceMap

        def write():
            for turn in itertools.count():
                m[0] = Device("hpu", turn % 60000)

        m = DeviceMap()
        sys.setswitchinterval(1e-6)
        threading.Thread(target=write, daemon=True).start()
        for _ in range(40):
            if not (child := os.fork()):
                signal.alarm(20)
                m[1] = Device("ve:7")
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        print("all ended")
    """
    assert python("-c", code).stdout == "all ended\n"
