"""NUMBA_BOUNDSCHECK=1 must catch every kind of access, or a run under it would prove nothing."""

# Each reaches as far as element `at + 7`.
ACCESSES = [
    "store(out, 0, load(array, at, 8))",
    "store(out, 0, load_some(array, at, 8, 16))",
    "store_rows(out, 0, load_each(array, load(starts, 0, 2), at, 4, 4), 4)",
    "store(array, at, load(out, 0, 8))",
    "store_some(array, at, load(out, 0, 16), 8)",
    "store_rows(array, at, load_each(out, load(starts, 0, 2), 0, 1, 1), 7)",
    "out[0] = array[at + 7] if at >= 0 else array[at - 99]",
]


def test_accesses_are_checked_at_both_ends_from_inside_an_inlined_piece(run, tmp_path):
    code = f"""
        import numpy as np
        from fastknn.runtime.jit import inline, jit
        from fastknn.runtime.memory import *

        cases = "".join(f" if kind == {{kind}}: {{line}}\\n" for kind, line in enumerate({ACCESSES}))
        exec("@inline\\ndef access(kind, array, at, starts, out):\\n" + cases)
        kernel = jit(lambda kind, array, at, starts, out: access(kind, array, at, starts, out))

        def caught(kind, at):
            try:
                kernel(kind, np.zeros(99)[30:50], at, np.array([0, 4]), np.zeros(16))
            except IndexError:
                return True
            return False

        print({{tuple(caught(kind, at) for at in (-1, 0, 12, 13)) for kind in range({len(ACCESSES)})}})
    """
    assert run(code, NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=tmp_path) == "{(True, False, False, True)}"
