"""What holds of the public names as a whole."""

import inspect
import linecache
import pickle
import re
import traceback

import pytest

import dict_runtime
import ivalue
from dict_runtime import Dict, ops, rpc, script
from tests.support import python, repickled

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (ivalue, dict_runtime, rpc, ops, script)
    for name in package.__all__
}
DEFINED = {name: it for name, it in PUBLIC.items() if inspect.isclass(it) or inspect.isfunction(it)}
ERRORS = {it for it in DEFINED.values() if inspect.isclass(it) and issubclass(it, Exception)}


@pytest.mark.parametrize("name", DEFINED)
def test_a_public_name_has_a_docstring_and_a_source_and_names_its_package(name):
    it = DEFINED[name]
    assert it.__doc__
    assert b"._" not in pickle.dumps(it, 0)
    if inspect.isfunction(it):  # `inspect` looks for a class in the file of its `__module__`
        assert re.search(rf"^def {it.__name__}\b", inspect.getsource(it), re.MULTILINE)
    for attribute, member in vars(it).items():
        if not attribute.startswith("_") and inspect.isfunction(member):
            assert member.__doc__, attribute
        if inspect.isfunction(member):
            assert inspect.signature(member).parameters, attribute


@pytest.mark.parametrize("cls", sorted(ERRORS - {ivalue.Error}, key=str))
def test_an_error_is_a_builtin_and_can_be_built_from_one_string(cls):
    assert issubclass(cls, TypeError | ValueError | KeyError)
    assert str(repickled(cls("one\nstring"))) == "one\nstring"


def test_an_error_pickles_with_its_path():
    with pytest.raises(TypeError) as caught:
        Dict[str, list[int]](a=["x"])
    twin = repickled(caught.value)
    assert (str(twin), twin.path) == (str(caught.value), 'Dict[str, list[int]]["a"][0]')


@pytest.mark.parametrize(
    ("package", "absent"),
    [("ivalue", "dict_runtime"), ("dict_runtime.ops", "torch numpy json tomllib argparse")],
)
def test_an_import_loads_no_more_than_it_needs(package, absent):
    loaded = python("-c", f"import sys, {package}; print(*sys.modules)").stdout.split()
    assert package in loaded
    assert not set(absent.split()) & set(loaded)


def test_a_missing_extra_is_named():
    code = "import sys, ivalue; sys.modules['torch'] = None; ivalue.Device(0).to_torch()"
    assert "pip install torch" in python("-c", code, check=False).stderr


INT, STR = ivalue.as_type(int), ivalue.as_type(str)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ivalue.ListType(int), r"element: expected a Type, got type int; pass as_type"),
        (lambda: ivalue.TupleType([INT, "str"]), "expected a Type, got str"),
        (lambda: ivalue.DictType(ivalue.ListType(INT), INT), "cannot be a key type"),
        (lambda: ivalue.SimpleType("foo"), "'foo' is not one of"),
        (lambda: ivalue.TypeVariable("int"), "cannot name a type variable"),
        (lambda: ivalue.OpaqueType(1), "expected a type"),
        (lambda: ivalue.UnionType([INT, INT]), "two different members"),
        (lambda: ivalue.Type(), "only a base class"),
        (lambda: ops.Argument(int), "expected a Type"),
        (lambda: ops.Schema("a::b", "", (INT,), ()), "expected an? Argument"),
        (lambda: rpc.Worker(-5, 3, "x"), "GPUs a worker"),
        (lambda: rpc.Worker(2, "0", ()), "visible '0' shows 1"),
    ],
)
def test_a_constructor_keeps_its_invariants(make, message):
    with pytest.raises(ivalue.Error, match=message):
        make()


def test_a_constructor_gives_the_normal_form():
    assert ivalue.UnionType([STR, ivalue.as_type(int | str)]) is ivalue.as_type(int | str)
    assert ivalue.TupleType([INT]) is ivalue.as_type(tuple[int])


def test_a_traceback_shows_generated_code_with_readable_names():
    with pytest.raises(TypeError) as caught:
        Dict[str, int]()["a"] = "x"
    [frame] = [it for it in traceback.extract_tb(caught.tb) if it.name == "__setitem__"]
    assert "_checked_entry(key, value)" in frame.line
    source = inspect.getsource(Dict[str, int].__setitem__)
    assert "type(key) is _str" in source
    assert not re.search(r"\d{5}", source)


def test_generated_source_goes_with_its_function():
    function = ivalue.runtime.compile_function("def f(): return {thing}", thing=object())
    filename = function.__code__.co_filename
    assert linecache.getline(filename, 1) == "def f(): return _thing\n"
    del function
    assert filename not in linecache.cache


def test_nothing_is_lost_if_every_import_is_lazy():
    code = """if True:
        import yaml
        from dict_runtime import List, ops
        print(yaml.safe_dump(List[int]([1])), len(ops.standard_operators().overloads("aten::len")))
    """
    assert python("-X", "lazy_imports=all", "-c", code).stdout == python("-c", code).stdout
