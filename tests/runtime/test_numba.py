"""Living with Numba: its settings, the user's own extensions, and releases that rename its private names."""

import textwrap

import pytest

import fastknn as fk
from fastknn import metrics
from fastknn.runtime import internals, jit

# The least that uses a kernel, a piece, a method, a field, a vector and `entry`. It is never cached.
KERNEL = """
from typing import NamedTuple
import numpy as np
from fastknn.runtime import internals
from fastknn.runtime.jit import entry, inline, jit, methods
from fastknn.runtime.memory import load
from fastknn.runtime.simd import sqrt, sum_lanes

@methods
class Norm(NamedTuple):
    weights: np.ndarray
    offset: float

    def root(self, total):
        return sqrt(total) + self.offset

@inline
def weighted(norm, row):
    return abs(load(row, 0, 2)) * load(norm.weights, 0, 2)

@jit
def kernel(norm, row):
    return sum_lanes(norm.root(weighted(norm, row))) + max(row[0], row[1])

def check():
    norm, row = Norm(np.array([1.0, 4.0]), 0.5), np.array([-9.0, 4.0])
    assert kernel(norm, row) == entry(kernel, norm, row)(tuple(norm), row.view(np.int64)) == 12
"""

SEARCHES = """
import numpy as np, fastknn as fk
from tests import naive

rows = np.random.default_rng(0).random((200, 3))
expected = naive.nearest(naive.ordered_table(rows[:2], rows, "euclidean"), 3)
for index in fk.BruteForce(rows), fk.KDTree(rows):
    np.testing.assert_array_equal(index.query(rows[:2], 3), expected)
assert fk.dtw([0, 1, 2, 5], [0, 2, 2, 2, 1]) == 17**0.5
"""


def test_every_hook_works_with_this_numba(run):
    assert run(KERNEL + "check(); print(internals.failures)") == "{}"
    assert not internals.failures


def hidden(*names):
    """Code that imports the hooks while Numba lacks these names. Numba itself still needs them afterwards."""
    return textwrap.dedent(f"""
        import numba, pytest
        with pytest.MonkeyPatch.context() as patch:
            for name in {names}:
                patch.delattr("numba.core." + name)
            from fastknn.runtime import internals
    """)


HOOKS = {
    "options": "cpu.CPUTargetOptions",
    "lock": "compiler_lock.global_compiler_lock",
    "pieces": "registry.CPUDispatcher",
    "operators": "typing.templates.AbstractTemplate",
    "attributes": "typing.templates.AttributeTemplate",
    "cache": "compiler.CompileResult",
    "pipeline": "typed_passes.NativeLowering",
}


@pytest.mark.parametrize("hook", HOOKS)
def test_one_hook_is_missing(run, hook):
    assert run(hidden(HOOKS[hook]) + KERNEL + "check(); print(*internals.failures)") == hook


def test_a_scan_a_tree_and_dtw_without_any_hook(run):
    assert run(hidden(*HOOKS.values()) + SEARCHES + "print(*internals.failures)").split() == list(HOOKS)


def test_the_pipeline_breaks_while_compiling(run):
    change = "internals._ForLinking._codegen = property(lambda self: None, lambda self, value: None)\n"
    assert run(KERNEL + change + "check(); print(*internals.failures)") == "pipeline"


@pytest.mark.parametrize("method", ["_reduce", "_rebuild"])
def test_the_cache_breaks_while_saving_or_loading(run, tmp_path, method):
    code = f"""
        from fastknn.runtime import internals, jit
        from numba.core.compiler import CompileResult

        def double(x):
            return 2 * x

        del CompileResult.{method}
        double.__module__ = jit.__name__
        print(jit.jit(double)(4), jit.jit(double)(4), *internals.failures)
    """
    assert run(code, NUMBA_CACHE_DIR=tmp_path) == "8 8 cache"


def test_compile_no_longer_returns_the_machine_code(run):
    change = "kernel(Norm(np.ones(2), 0.5), np.ones(2)); kernel.compile = lambda signature: None\n"
    assert run(KERNEL + change + "check(); print('right')") == "right"


def test_disabling_the_jit_is_for_the_users_code_alone(run, tmp_path):
    code = """
import inspect, threading, numba
from numba.core import event

def interpreted():
    found.append(inspect.isfunction(numba.njit(lambda: 0)))

class Meanwhile(event.Listener):
    def on_start(self, _):
        (thread := threading.Thread(target=interpreted)).start()
        thread.join()

    def on_end(self, _):
        pass

found = []
with event.install_listener("numba:compile", Meanwhile()):
    check()
interpreted()
import fastknn as fk
distance = fk.pairwise_distances([[1]], [[4]], "manhattan").item()
print(len(found) > 2, all(found), numba.config.DISABLE_JIT, distance)
"""
    assert run(KERNEL + code, NUMBA_DISABLE_JIT=1, NUMBA_CACHE_DIR=tmp_path) == "True True 1 3.0"


@pytest.mark.parametrize(
    "settings",
    [
        {"NUMBA_OPT": 0, "NUMBA_LOOP_VECTORIZE": 0, "NUMBA_DEBUG_NRT": 1, "NUMBA_DEVELOPER_MODE": 1},
        {"NUMBA_DEBUGINFO": 1, "NUMBA_ENABLE_PROFILING": 1, "NUMBA_THREADING_LAYER": "tbb"},
    ],
    ids=["unoptimised", "debugging"],
)
def test_other_settings(run, settings):
    assert run(KERNEL + "check(); print(internals.failures)", **settings) == "{}"


EXTENSIONS = """
import collections, numba
from numba.extending import overload_attribute, overload_method

for kind in numba.types.BaseNamedTuple, numba.types.NamedTuple:
    overload_method(kind, "root")(lambda self: lambda self: 7)
    overload_method(kind, "weights")(lambda self: lambda self: 8)
overload_attribute(numba.types.BaseNamedTuple, "offset")(lambda self: lambda self: 9.0)
Theirs = collections.namedtuple("Theirs", "add join")  # named as our methods are

def check_theirs():
    use = numba.njit(lambda own: (own.root(), own.weights(), own.offset, own.add, own.join))
    assert use(Theirs(1, 2)) == use(Theirs(1, 2.0)) == (7, 8, 9, 1, 2)
"""


@pytest.mark.parametrize("theirs_first", [True, False])
def test_the_users_overloads_and_ours_do_not_disturb_each_other(run, theirs_first):
    ours = KERNEL + "import fastknn as fk; fk.BruteForce\n"
    parts = (EXTENSIONS, "check_theirs()\n", ours) if theirs_first else (ours, EXTENSIONS)
    assert run("".join(parts) + "check(); check_theirs(); print('right')") == "right"


def test_a_kernel_compiles_inside_the_users_compilation_and_inside_an_import(run, tmp_path):
    """Each holds a lock that another thread would need."""
    code = """
import numba
from numba.extending import overload

def theirs(): ...

@overload(theirs)
def typing():
    check()
    return lambda: 1

print(numba.njit(fastmath=True)(lambda: theirs())())
print("fast" in kernel.inspect_llvm(kernel.signatures[0]).split())
"""
    (tmp_path / "searching.py").write_text(KERNEL + "check()")
    imported = f"import sys; sys.path.append({str(tmp_path)!r}); import searching\n"
    assert run(imported + KERNEL + code) == "1\nFalse"


def test_no_field_is_named_as_a_method():
    """Without the hook for attributes, the method would hide the field."""
    assert all(getattr(fk, name) for name in fk.__all__)
    ours = [cls for cls in tuple.__subclasses__() if cls.__module__.startswith("fastknn.kernels")]
    ours += [kind.Compiled for kind in metrics.KINDS.values() if hasattr(kind, "Compiled")]
    assert ours
    assert not {field for cls in ours for field in cls._fields} & jit._registered
