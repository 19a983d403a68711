"""Holds docs/triton-support.md against the installed Triton."""

import importlib
import inspect
import re
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest
import triton.language
from tiles import evaluate

import tegula
import tegula.language as tl
from tegula._alias.modules import find

PAGE = Path(__file__).parents[2] / "docs" / "triton-support.md"

# Triton's modules, and what the page calls them.
MODULES = {
    "triton": "triton",
    "triton.testing": "triton.testing",
    "triton.language": "tl",
    "triton.language.math": "tl.math",
    "triton.language.random": "tl.random",
    "triton.language.target_info": "tl.target_info",
    "triton.language.extra.cuda": "tl.extra.cuda",
    "triton.language.extra.hip": "tl.extra.hip",
    "triton.language.extra.libdevice": "libdevice",
    "triton.language.extra.cuda.libdevice": "libdevice",
    "triton.language.extra.hip.libdevice": "libdevice",
}


def unsupported():
    """Each pattern of names in the page's first table, and whether it is refused or absent."""
    rows = re.findall(r"^\| (.+?) \| (refused|absent) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    return {pattern: state for names, state in rows for pattern in re.findall("`(.+?)`", names)}


def unwrapped(function):
    return getattr(function, "fn", function)


def public_names(owner):
    """What a module exports or defines, or the members of a class."""
    defined = [
        name
        for name, member in vars(owner).items()
        if inspect.isclass(owner) or (inspect.isfunction(unwrapped(member)) and member.__module__ == owner.__name__)
    ]
    return sorted({*getattr(owner, "__all__", ()), *(name for name in defined if not name.startswith("_"))})


def members():
    """Each public name as the page spells it, Triton's member, and Tegula's or `None`."""
    owners = [(label, importlib.import_module(path), find(path)) for path, label in MODULES.items()]
    for label, theirs, ours in [*owners, ("tl.tensor", triton.language.tensor, tl.tensor)]:
        for name in public_names(theirs):
            yield f"{label}.{name}", getattr(theirs, name), getattr(ours, name, None)


def state_of(name):
    return next((state for pattern, state in UNSUPPORTED.items() if fnmatchcase(name, pattern)), "supported")


UNSUPPORTED, MEMBERS = unsupported(), list(members())


def parameters(function, is_method):
    every = list(inspect.signature(unwrapped(function)).parameters.values())[is_method:]
    return [parameter for parameter in every if not parameter.name.startswith("_")]


def takes_the_same(theirs, ours, is_method):
    """Whether `ours` has each named parameter of `theirs`, in order, and needs none that is optional there."""
    have = parameters(ours, is_method)
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in have)
    wanted = [each for each in parameters(theirs, is_method) if each.kind is not each.VAR_KEYWORD]
    wanted = [each for each in wanted if not (takes_any_keyword and each.kind is each.KEYWORD_ONLY)]
    shared = [each for each in have if each.name in {parameter.name for parameter in wanted}]
    return [each.name for each in shared] == [each.name for each in wanted] and all(
        there.default is there.empty or here.default is not here.empty
        for there, here in zip(wanted, shared, strict=True)
    )


def test_every_name_is_there_unless_it_is_listed_as_absent():
    assert len(MEMBERS) > 600
    assert [name for name, _, ours in MEMBERS if (ours is None) != (state_of(name) == "absent")] == []


def test_every_listed_name_is_tritons():
    assert [pattern for pattern in UNSUPPORTED if not any(fnmatchcase(name, pattern) for name, *_ in MEMBERS)] == []


def test_supported_functions_have_tritons_parameters():
    # The other classes are made by the compiler.
    made_by_users = ("triton.Config", "tl.range", "tl.static_range", "tl.condition", "tl.pointer_type")
    functions = [
        (name, theirs, ours)
        for name, theirs, ours in MEMBERS
        if state_of(name) == "supported" and (inspect.isfunction(unwrapped(theirs)) or name in made_by_users)
    ]
    assert [name for name, *both in functions if not takes_the_same(*both, name.startswith("tl.tensor."))] == []


def test_refused_names_are_named_in_the_error():
    for name, theirs, ours in MEMBERS:
        if state_of(name) != "refused":
            continue

        def use(x, theirs=theirs, ours=ours):
            if isinstance(ours, tl.dtype):
                return x.to(ours)
            return ours(*(x for each in parameters(theirs, False) if each.default is each.empty))

        with pytest.raises(tegula.errors.UnsupportedLanguageConstruct, match=name.rpartition(".")[2]):
            evaluate(use, np.zeros(4, np.float32))
