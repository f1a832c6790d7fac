"""Running an exported detector, as its user's program would."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from glocal.arrays import Bools, Floats
from glocal.errors import GlocalError
from glocal_sim.export.c_source import CSource, prefix_of


def run_onnx(data: bytes, hops_g: Floats) -> tuple[Floats, Bools]:
    """The score and the cue after each of the hops (n, sensors, samples, axes), from a fresh start."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    score, cue = np.empty(len(hops_g)), np.empty(len(hops_g), bool)
    for row, accel_g in enumerate(hops_g):
        score[row], cue[row], state = session.run(None, {"accel_g": accel_g, "state": state})
    return score, cue


def c_compiler() -> str | None:
    return next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)


class _Decision(ctypes.Structure):
    _fields_ = (("score", ctypes.c_float), ("cue", ctypes.c_bool))


class CompiledDetector:
    """The C, built for this machine."""

    def __init__(self, code: CSource, compiler: str, optimisation: str = "-O0") -> None:
        prefix = prefix_of(code.name)
        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(folder, f"{code.name}.c"), Path(folder, "detector.so")
            source.write_text(code.source)
            source.with_suffix(".h").write_text(code.header)
            flags = ["-std=c99", optimisation, "-shared", "-fPIC", f"-D{prefix.upper()}_SELF_TEST"]
            built = subprocess.run(
                [compiler, *flags, source, "-lm", "-o", library], capture_output=True, text=True
            )
            if built.returncode:
                raise GlocalError(
                    f"{compiler} could not build the C in order to check it, so nothing was written. "
                    f"Check that it builds other programs. It said:\n{built.stderr[-1000:]}"
                )
            loaded = ctypes.CDLL(os.fspath(library))
        self._state_bytes = code.state_bytes
        self._step, self._self_test = loaded[f"{prefix}_step"], loaded[f"{prefix}_self_test"]
        self._step.argtypes, self._step.restype = (ctypes.c_void_p, ctypes.c_void_p), _Decision
        self._self_test.restype = ctypes.c_bool

    def passes_self_test(self) -> bool:
        return bool(self._self_test(ctypes.create_string_buffer(self._state_bytes)))

    def run(self, hops_g: Floats) -> tuple[Floats, Bools]:
        """As `run_onnx`."""
        state = ctypes.create_string_buffer(self._state_bytes)
        decisions = [self._step(state, hop.ctypes.data) for hop in np.ascontiguousarray(hops_g, np.float32)]
        return np.array([one.score for one in decisions]), np.array([one.cue for one in decisions])
