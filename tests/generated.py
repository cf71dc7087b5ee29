"""Seeded random types, and random values of them."""

from typing import Union

from dict_runtime import Device, DeviceMap, Dict, List

LEAVES = {
    None: [None],
    bool: [True, False],
    int: [0, -1, 255, 2**31, -(2**31) - 1, 2**40, 2**63 - 1, -(2**63)],
    float: [0.0, 1.0, -1.5, 1e-7, 1e22, float("inf")],
    str: ["", "a", "yes", "\u00e9\n", "1.", "\0"],
    Device: [Device("cpu"), Device("cuda"), Device(1)],
    DeviceMap: [DeviceMap(), DeviceMap({1: 0, 0: "cpu"})],
}


def generate(rng, leaves, keys, unions, depth=3):
    """An annotation, and a function that makes a value of it."""

    def inner():
        return generate(rng, leaves, keys, unions, depth - 1)

    def some(make):
        return [make() for _ in range(rng.choice([0, 1, 3]))]

    match rng.choice(["leaf", "List", "Dict", "tuple", "union"]) if depth else "leaf":
        case "List":
            element, make = inner()
            return List[element], lambda: List[element](some(make))
        case "Dict":
            key, (value, make) = rng.choice([*keys]), inner()
            cls = Dict[key, value]
            return cls, lambda: cls(some(lambda: (rng.choice(keys[key]), make())))
        case "tuple":
            members = [inner() for _ in range(rng.randrange(3))]
            return tuple[*(one for one, _ in members)], lambda: tuple(make() for _, make in members)
        case "union":
            (one, make), other = inner(), rng.choice(unions)
            makers = [make, lambda: rng.choice(leaves[other])]
            return Union[one, other], lambda: rng.choice(makers)()  # noqa: UP007
    leaf = rng.choice([*leaves])
    return leaf, lambda: rng.choice(leaves[leaf])
