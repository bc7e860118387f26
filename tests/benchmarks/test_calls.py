import inspect
import sys

import fastknn as fk
from asv_benchmarks.calls import CALLS
from fastknn import datasets


def public_code():
    """Each public function's and method's name, by its code."""
    names = {}
    for module in fk, datasets:
        for name in module.__all__:
            value = getattr(module, name)
            members = inspect.getmembers(value) if inspect.isclass(value) else [("", value)]
            for member, function in members:
                if inspect.isfunction(function) and not member.startswith("_"):
                    function = inspect.unwrap(function)
                    if function.__module__.startswith("fastknn"):
                        names[function.__code__] = f"{name}.{member}".rstrip(".")
    return names


def test_every_public_function_class_and_method_has_a_benchmark():
    missing = public_code()
    classes = {value for name in fk.__all__ if inspect.isclass(value := getattr(fk, name))}
    assert len(missing) > 30

    def watch(frame, event, _):
        if event == "call":
            missing.pop(frame.f_code, None)
            classes.discard(type(frame.f_locals.get("self")))

    for prepare in CALLS.values():
        call = prepare()
        call()  # watching would slow the compiler
        sys.setprofile(watch)
        try:
            call()
        finally:
            sys.setprofile(None)
    names = [*missing.values(), *(kind.__name__ for kind in classes)]
    assert not names, f"asv_benchmarks/calls.py lacks {names}"
