"""Trace, check, and only then write."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from glocal.errors import GlocalError, InputError
from glocal.programs.folders import write_atomically
from glocal_sim.export.c_source import CSource, c_source, prefix_of
from glocal_sim.export.checking import Agreement, check, vector_for
from glocal_sim.export.onnx_file import MARKER, About, describe, onnx_file
from glocal_sim.export.running import CompiledDetector, c_compiler, run_onnx
from glocal_sim.export.setup import Setup
from glocal_sim.export.tracing import trace


@dataclass(frozen=True)
class Export:
    about: About
    onnx: bytes
    code: CSource | None

    checks: dict[str, Agreement]
    """For "ONNX", and for "C" if this machine has a compiler."""


def export(setup: Setup, c_name: str | None = None) -> Export:
    """The detector as ONNX, and as C if that is named, once each has decided as the gateway does."""
    graph = trace(setup)
    about, vector = describe(setup, graph), vector_for(setup)
    data = onnx_file(graph, about, vector)
    code = c_source(c_name, graph, about, vector) if c_name else None

    checks = {"ONNX": check(partial(run_onnx, data), setup)}
    if code and (compiler := c_compiler()):
        checks["C"] = check(CompiledDetector(code, compiler).run, setup)
    for form, found in checks.items():
        if not found.good:
            raise GlocalError(
                f"The {form} does not decide as the gateway does, so nothing was written. Its score is off "
                f"by up to {found.worst_score:.3g}, and {found.other_cues} cues differ. "
                "Install Glocal's 'sim' extra in a fresh environment. If that does not help, report it."
            )
    return Export(about, data, code, checks)


def write_export(setup: Setup, out: Path) -> Export:
    """To `detector.onnx`, or to `detector.c` and `detector.h`."""
    if out.suffix not in (".onnx", ".c"):
        raise InputError(
            f"--out is {out}, and its ending chooses the form. Give detector.onnx or detector.c."
        )
    as_c = out.suffix == ".c"
    paths = [out, out.with_suffix(".h")] if as_c else [out]
    if as_c:
        prefix_of(out.stem)
    for path in paths:
        if path.exists() and not _replaceable(path):
            raise InputError(f"{path} exists, and is not an earlier export. Choose another name with --out.")

    made = export(setup, out.stem if as_c else None)
    contents = [made.code.source.encode(), made.code.header.encode()] if made.code else [made.onnx]
    out.parent.mkdir(parents=True, exist_ok=True)
    for path, content in zip(paths, contents, strict=True):
        # A correction is made from one wearer's labelled movement, and is as private as their state folder.
        write_atomically(path, content, mode=0o600 if made.about.corrected else 0o666)
    return made


def _replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(200)
    return not start or MARKER.encode() in start
