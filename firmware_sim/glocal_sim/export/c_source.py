"""The exported detector as C99. emx-onnx-cgen writes the operators, and templates give them an interface."""

import re
from dataclasses import dataclass

import jinja2
import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions

from glocal.errors import InputError
from glocal.features.windows import HOP
from glocal_sim.export.buffers import Body, shared_buffers
from glocal_sim.export.checking import Vector
from glocal_sim.export.onnx_file import MARKER, About

# Allowances for what only a compiler can count, from builds for a Cortex-M4F with -O2.
_FLASH_AN_OPERATOR = 45
_FLASH_FOR_LIBM = 3000
_STACK_BESIDE_BUFFERS = 900

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or ""),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


@dataclass(frozen=True)
class CSource:
    name: str
    """Of the two files, less their endings."""

    source: str
    header: str
    flash_bytes: int
    state_bytes: int
    stack_bytes: int


def prefix_of(name: str) -> str:
    """What the C names start with, so that one program can hold two detectors."""
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise InputError(
            f"The file's name starts every name in the C, and {name!r} cannot. "
            "Use a letter and then letters, digits, _ or -, as in detector.c."
        )
    return name.replace("-", "_")


def c_source(name: str, graph: onnx.ModelProto, about: About, vector: Vector) -> CSource:
    operators, body = _generate(graph)
    prefix = prefix_of(name)
    values = {"name": name, "prefix": prefix, "NAME": prefix.upper(), "marker": MARKER, "about": about}
    source = _TEMPLATES.get_template("detector.c.j2").render(
        values, operators=operators, body=body, vector=vector
    )
    header = _TEMPLATES.get_template("detector.h.j2").render(values, hop=HOP)
    constants = sum(onnx.numpy_helper.to_array(tensor).nbytes for tensor in graph.graph.initializer)
    flash = constants + _FLASH_AN_OPERATOR * len(body.calls) + _FLASH_FOR_LIBM
    return CSource(
        name, source, header, flash, 4 * about.state_size, body.stack_bytes + _STACK_BESIDE_BUFFERS
    )


def _generate(graph: onnx.ModelProto) -> tuple[str, Body]:
    """The constants and the operators' functions, and the calls to them."""
    unnamed = onnx.ModelProto()
    unnamed.CopyFrom(graph)
    for node in unnamed.graph.node:
        node.ClearField("name")  # its function is then named after its operator
    # These thresholds turn off the heap, and a separate file of weights.
    code = Compiler(CompilerOptions(large_temp_threshold_bytes=0, large_weight_threshold=0)).compile(unnamed)
    operators, entry = (
        code[code.index("#include") : code.index("_Bool model_load(")],
        code.split("\nvoid model(")[1],
    )
    operators = re.sub(r"^extern const .*\n", "", operators, flags=re.MULTILINE)
    operators = re.sub(r"^const ", "static const ", operators, flags=re.MULTILINE)
    _, *statements, _ = filter(None, map(str.strip, entry.splitlines()))
    return operators.strip(), shared_buffers(statements)
