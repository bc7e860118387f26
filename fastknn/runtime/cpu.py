"""The instruction set that kernels are compiled for, and the shapes that suit its registers."""

import contextlib
import ctypes
import sys

from llvmlite import binding
from numba import config

NAME: str = config.CPU_NAME or binding.get_host_cpu_name()
TRIPLE: str = binding.get_process_triple()
ARM = TRIPLE.startswith(("aarch64", "arm64"))

# From Linux's auxvec.h and hwcap.h, and from Windows' winnt.h.
_AT_HWCAP, _HWCAP_ASIMDDP, _PF_ARM_V82_DP = 16, 1 << 20, 43


def _host_has_sdot() -> bool:
    """Ask the system: LLVM lists no host features on Apple silicon, and only a few on other Arm systems.

    It leaves the rest to the CPU's name, which is "generic" for any model that it does not know.
    """
    if sys.platform == "linux":
        return bool(ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP)
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(_PF_ARM_V82_DP))
    return sys.platform == "darwin"  # all Apple silicon Macs have it


def _features() -> set[str]:
    """Those that Numba compiles for, and Arm's `dotprod`."""
    if config.CPU_FEATURES is not None:
        return {name[1:] for name in config.CPU_FEATURES.split(",") if name.startswith("+")}
    names = {"dotprod"} if ARM and _host_has_sdot() else set()
    with contextlib.suppress(RuntimeError):  # LLVM lists none
        names |= {name for name, present in binding.get_host_cpu_features().items() if present}
    return {name for name in names if config.ENABLE_AVX or not name.startswith("avx")}


FEATURES = frozenset(_features())

REGISTER_BYTES = 64 if "avx512bw" in FEATURES else 32 if "avx2" in FEATURES else 16
REGISTERS = 32 if REGISTER_BYTES == 64 or ARM else 16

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


# The instruction behind `packed.dot`, the largest magnitude that its bytes may have, and the offset that
# makes its first operand unsigned. pmaddubsw saturates at 2**15, which 2 * (89 + 89) * 89 stays below.
DOT = _dot_instruction()
DOT_LEVELS, DOT_OFFSET = {"vpdpbusd": (127, 128), "pmaddubsw": (89, 89)}.get(DOT or "", (127, 0))
DOT_WRAPS = DOT == "pmaddubsw"  # its sums have 16 bits

HAS_BYTE_GAPS = REGISTER_BYTES >= 32  # psadbw, behind `packed.sum_gaps`
