"""Times statements side by side, and prints the rows of a Markdown table."""

import gc
import timeit
from collections import defaultdict
from typing import NamedTuple

SIZES = (8, 1000, 1_000_000)
LIMITS = ("dict", "list")  # not peers: they check nothing
IN_PYTHON = ("bidict", "cattrs", "dask", "joblib", "send_to_device", "tree_map_only")
RESULTS = []  # for each cell that has a peer: its row, its size, and its ratio to each peer


class Case(NamedTuple):
    """One cell. `contenders` maps a name to a statement and its globals; the first is ours."""

    row: str
    size: int
    contenders: dict
    per: int = 1  # how many operations one run of a statement does
    target: float | None = None


def measure(contenders):
    """The best time of each. They take turns, so that a slow spell falls on all of them."""
    timers, best, runs = {}, {}, {}
    for name, (statement, namespace) in contenders.items():
        timers[name] = timeit.Timer(statement, globals=namespace)
        timers[name].timeit(1)  # warms caches, compilers and the allocator
        best[name] = timers[name].timeit(1)
        runs[name] = max(1, int(0.004 / best[name]))
    for turn in range(7):
        for name, timer in timers.items():
            if best[name] * (turn + 1) < 0.5:
                best[name] = min(best[name], timer.timeit(runs[name]) / runs[name])
    return best


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("\u00b5s", 1e6)):
        if seconds * scale >= 1:
            return f"{figure(seconds * scale)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def figure(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}" if number >= 1 else f"{number:.2f}"


def report(title, cases):
    """Time `cases`, and print them as a part of the table."""
    cells, rivals, limits, targets = defaultdict(dict), defaultdict(dict), {}, {}
    for case in cases:
        times = {name: time / case.per for name, time in measure(case.contenders).items()}
        ours = times.pop("ours")
        peers = {name: time for name, time in times.items() if name not in LIMITS}
        cell = duration(ours)
        if peers:
            ratios = {name: time / ours for name, time in peers.items()}
            RESULTS.append((f"{title}: {case.row}", case.size, ratios))
        if times:
            rival = min(peers or times, key=times.get)
            rivals[case.row][rival] = None
            ratio = times[rival] / ours
            missed = case.target and ratio < case.target
            cell += (
                f", {figure(ratio)}x" + ("" if peers else "\u2020") + " **missed**" * bool(missed)
            )
        cells[case.row][case.size] = cell
        if case.size == SIZES[1] and (limit := times.keys() & LIMITS):
            limits[case.row] = duration(times[limit.pop()])
        if case.target:
            targets[case.row] = f"{case.target:.2g}x"
    print(f"| **{title}** |" + " |" * 6)
    for row, by_size in cells.items():
        against = [name for name in rivals[row] if name not in LIMITS] or rivals[row]
        columns = [row, ", ".join(against), *(by_size.get(size, "") for size in SIZES)]
        print(
            "|", " | ".join([*columns, limits.get(row, ""), targets.get(row, "")]), "|", flush=True
        )
    gc.collect()


def summary():
    ratios = [min(by_peer.values()) for _, _, by_peer in RESULTS]
    ahead, behind = sum(ratio >= 2 for ratio in ratios), sum(ratio < 1 for ratio in ratios)
    print(f"\nOf {len(ratios)} ratios to the fastest peer, {ahead} reach 2x and {behind} lose.")
    fastest = [
        min(by_peer, key=by_peer.get) for _, _, by_peer in RESULTS if min(by_peer.values()) < 1
    ]
    compiled = sum(peer in ("msgspec", "pydantic") for peer in fastest)
    print(
        f"Of the losses, {compiled} are to msgspec or pydantic, and {behind - compiled} to others."
    )
    in_python = [
        (ratio, peer, row, size)
        for row, size, by_peer in RESULTS
        for peer, ratio in by_peer.items()
        if peer in IN_PYTHON
    ]
    for ratio, peer, row, size in sorted(in_python)[:1]:
        print(f"The lowest to a peer in Python is {figure(ratio)}x of {peer}: {row}, {size:,}.")


def alike(row, size, statement, namespaces, **options):
    """A case in which every contender runs the same statement on its own objects."""
    return Case(
        row, size, {name: (statement, space) for name, space in namespaces.items()}, **options
    )
