"""Every example in the manual runs, and prints what the manual says."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import dict_runtime
import ivalue
from dict_runtime import Cluster, ops, rpc, script
from dict_runtime.ops import standard_operators
from tests.support import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*)")?\n((?:.*\n)*?)```$', re.MULTILINE)


def output_of(command):
    program, *arguments = shlex.split(command)
    tool = Path(sys.executable).with_name(program)
    done = subprocess.run([tool, *arguments], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/examples", tmp_path / "examples"))
    monkeypatch.syspath_prepend(tmp_path / "examples")
    text, session = page.read_text(encoding="utf-8"), ""
    for language, title, code in BLOCK.findall(text):
        if title:
            Path(title).write_text(code)
        elif language == "pycon":
            session += code + "\n"
        elif language == "python":
            exec(code, {})
        elif language == "toml":
            Cluster.from_dict(tomllib.loads(code)).check()
        elif language == "console":
            for command, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE):
                assert output_of(command) == output
    examples = doctest.DocTestParser().get_doctest(session, {}, page.name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", re.sub("`[^`]*`", "", prose)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings
            ]


def test_the_diagram_is_the_commands():
    diagram = python("-m", "dict_runtime", "graph", "docs/examples/pipeline.toml").stdout
    assert f"```mermaid\n{diagram}```" in (ROOT / "docs/clusters.md").read_text(encoding="utf-8")


def test_the_reference_names_every_operator():
    names = re.findall(r"`(\w+::\w+)", (ROOT / "docs/operators.md").read_text(encoding="utf-8"))
    assert set(names) - {"aten::tensor", "aten::as_tensor"} == {
        operator.schema.name for operator in standard_operators().values()
    }


def test_the_demo():
    assert "card 1 is cuda:0 there" in python("docs/examples/demo.py").stdout


def test_the_reference_names_every_export_under_its_package():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    listed = {
        f"{package}.{name}"
        for names, packages in re.findall(r"^\| (\[?`.*?) \| (.*?) \|", text, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
        for package in re.findall(r"`([\w.]+)`", packages)
    }
    packages = dict_runtime, ivalue, ops, rpc, script
    assert listed == {f"{it.__name__}.{name}" for it in packages for name in it.__all__}
