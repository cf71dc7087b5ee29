"""Dict and List against plain models, for every key type."""

import copy

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from dict_runtime import Dict, List
from ivalue import Error, IValue, fingerprint
from tests.support import KEYS, repickled

numbers = st.integers(0, 9)
bad_numbers = st.sampled_from(["x", True, 1.0, None, 2**63, [1]])
copiers = st.sampled_from([copy.copy, lambda container: container.copy()])
SETTINGS = settings(max_examples=25, stateful_step_count=30)


def then_raise(items):
    yield from items
    raise OSError


@pytest.mark.parametrize("key_type", KEYS, ids=str)
def test_dict(key_type):
    cls, keys = Dict[key_type, int], st.sampled_from(KEYS[key_type])
    pairs = st.lists(st.tuples(keys, numbers), max_size=4)

    class Machine(RuleBasedStateMachine):
        """The model is a plain dict keyed by IValues, so IValue decides which keys are the same."""

        def __init__(self):
            super().__init__()
            self.dict, self.model = cls(), {}

        @rule(key=keys, value=numbers, boxed=st.booleans())
        def store(self, key, value, boxed):
            if boxed:
                self.dict.boxed()[IValue(key)] = IValue(value)
            else:
                self.dict[key] = value
            self.model[IValue(key)] = value

        @rule(key=keys, value=numbers)
        def setdefault(self, key, value):
            assert self.dict.setdefault(key, value) == self.model.setdefault(IValue(key), value)

        @rule(key=keys)
        def read(self, key):
            assert self.dict.get(key) == self.model.get(IValue(key))
            assert (key in self.dict) == (key in self.dict.keys()) == (IValue(key) in self.model)  # noqa: SIM118

        @rule(key=keys)
        def delete(self, key):
            if self.model.pop(IValue(key), None) is None:
                assert self.dict.pop(key, "absent") == "absent"
                with pytest.raises(KeyError):
                    self.dict[key]
                with pytest.raises(KeyError):
                    del self.dict[key]
            else:
                del self.dict[key]

        @rule(last=st.booleans())
        def popitem(self, last):
            if self.model:
                key, value = self.dict.popitem(last=last)
                assert IValue(key) == [*self.model][-last]
                assert value == self.model.pop(IValue(key))
            else:
                with pytest.raises(KeyError):
                    self.dict.popitem(last=last)

        @rule(pairs=pairs, way=st.integers(0, 3))
        def update(self, pairs, way):
            match way:
                case 0:
                    self.dict.update(iter(pairs))
                case 1:
                    self.dict |= pairs
                case 2:
                    self.dict = self.dict | cls(pairs)
                case 3:
                    self.dict = {} | cls([*self.dict.items(), *pairs])
            self.model.update((IValue(key), value) for key, value in pairs)

        @rule(pairs=pairs, key=keys, bad=bad_numbers)
        def fail(self, pairs, key, bad):
            for failing in ([*pairs, (key, bad)], [*pairs, ([], 1)], then_raise(pairs)):
                with pytest.raises((Error, OSError)):
                    self.dict.update(failing)
            with pytest.raises(Error):
                self.dict[key] = bad

        @rule()
        def clear(self):
            self.dict.clear()
            self.model.clear()

        @rule(copier=copiers)
        def shallow_copy(self, copier):
            original, self.dict = self.dict, copier(self.dict)
            assert self.dict == original
            original.clear()

        @rule(copier=st.sampled_from([repickled, lambda d: repickled(d, 0), copy.deepcopy]))
        def deep_copy(self, copier):
            twin = copier(self.dict)
            assert type(twin) is cls
            assert fingerprint(twin) == fingerprint(self.dict)

        @invariant()
        def agrees(self):
            assert type(self.dict) is cls
            assert [(IValue(key), value) for key, value in self.dict.items()] == [
                *self.model.items()
            ]
            assert [*map(IValue, reversed(self.dict))] == [*reversed(self.model)]
            assert {key: value.to_int() for key, value in self.dict.boxed().items()} == self.model

    run_state_machine_as_test(Machine, settings=SETTINGS)


slices = st.builds(slice, *[st.none() | st.integers(-3, 3)] * 2)
number_lists = st.lists(numbers, max_size=3)


class ListMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.list, self.model = List[int](), []

    @rule(
        call=st.tuples(st.sampled_from(["append", "remove", "pop", "__delitem__"]), numbers)
        | st.tuples(st.sampled_from(["insert", "__setitem__"]), st.integers(-3, 3), numbers)
        | st.tuples(st.sampled_from(["extend", "__iadd__"]), number_lists)
        | st.tuples(st.just("__setitem__"), slices, number_lists)
        | st.tuples(st.just("__imul__"), st.integers(0, 2))
        | st.tuples(st.sampled_from(["sort", "reverse", "clear"]))
    )
    def change(self, call):
        def outcome(target):
            try:
                return getattr(target, call[0])(*call[1:])
            except (IndexError, ValueError) as error:
                return type(error)

        assert outcome(self.list) == outcome(self.model)

    @rule(part=slices, more=number_lists)
    def derive(self, part, more):
        self.list, self.model = (1 * (one[part] + more) * 1 for one in (self.list, self.model))

    @rule(good=number_lists, bad=bad_numbers)
    def fail(self, good, bad):
        for failing in (
            lambda: self.list.append(bad),
            lambda: self.list.insert(0, bad),
            lambda: self.list.extend([*good, bad]),
            lambda: self.list.extend(then_raise(good)),
            lambda: self.list.__setitem__(0, bad),
            lambda: self.list.__setitem__(slice(None), [*good, bad]),
            lambda: self.list.__iadd__([bad]),
            lambda: self.list.__init__([bad]),
            lambda: self.list.__add__([bad]),
        ):
            with pytest.raises((Error, OSError)):
                failing()

    @rule(copier=copiers | st.sampled_from([repickled, copy.deepcopy]))
    def copy(self, copier):
        original, self.list = self.list, copier(self.list)
        original.clear()

    @invariant()
    def agrees(self):
        assert type(self.list) is List[int]
        assert self.list == self.model


def test_list():
    run_state_machine_as_test(ListMachine, settings=SETTINGS)
