"""The instruction set that kernels are compiled for, and the shapes that suit its registers."""

from llvmlite import binding
from numba.core import codegen, config

_features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _features.split(",") if name.startswith("+"))
NAME: str = config.CPU_NAME or binding.get_host_cpu_name()
TRIPLE: str = binding.get_process_triple()

REGISTER_BYTES = 64 if "avx512bw" in FEATURES else 32 if "avx2" in FEATURES else 16
REGISTERS = 32 if REGISTER_BYTES == 64 or TRIPLE.startswith(("aarch64", "arm64")) else 16

FLOATS = REGISTER_BYTES // 4  # float32 lanes in a register
DOUBLES = REGISTER_BYTES // 8  # float64 lanes in a register

# A scan holds TILE queries by PANEL rows of float32 sums in three quarters of the registers.
TILE = 6
PANEL = FLOATS * REGISTERS // 8


def _dot_instruction() -> str | None:
    if REGISTER_BYTES == 64:
        return "vpdpbusd" if "avx512vnni" in FEATURES else "pmaddubsw"
    if REGISTER_BYTES == 32:
        return "vpdpbusd" if "avxvnni" in FEATURES else "pmaddubsw"
    return "sdot" if "dotprod" in FEATURES else None


# The instruction behind `packed.dot`, the largest magnitude that its first operand may have, and the offset
# that makes that operand unsigned. pmaddubsw saturates at 2**15, which 2 * (63 + 64) * 127 stays below.
DOT = _dot_instruction()
DOT_LEVELS, DOT_OFFSET = {"vpdpbusd": (127, 128), "pmaddubsw": (63, 64)}.get(DOT or "", (127, 0))

HAS_BYTE_GAPS = REGISTER_BYTES >= 32  # psadbw, behind `packed.sum_gaps`
