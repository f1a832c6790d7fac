"""Letting the generated C's intermediate arrays share memory.

The generator gives each operator's result an array of its own, which for one sensor is over 60 KB of stack.
Arrays that are never needed at the same time take turns in one buffer instead.
"""

import math
import re
from dataclasses import dataclass, field

_DECLARATION = re.compile(r"(?P<type>\w+) (?P<name>tmp\w+)(?P<dims>(?:\[\d+\])+);")
_CALL = re.compile(r"(?P<function>node\d+_(?P<operator>[a-z]+)\w*)\((?P<arguments>[\w, ]+)\);")
_ONLY_RESHAPE = {"flatten", "identity", "reshape", "squeeze", "unsqueeze"}
_BYTES = {"bool": 1, "double": 8, "float": 4, "int32_t": 4, "int64_t": 8}


@dataclass
class _Array:
    name: str
    type: str
    count: int
    used: list[int] = field(default_factory=list)
    """The steps at which it is written or read."""

    def overlaps(self, other: "_Array") -> bool:
        return self.used[0] <= other.used[-1] and other.used[0] <= self.used[-1]


@dataclass(frozen=True)
class Body:
    """The function that calls the operators in turn."""

    declarations: list[str]
    calls: list[tuple[str, list[str]]]
    stack_bytes: int


def shared_buffers(statements: list[str]) -> Body:
    """From the generator's declarations and calls. A statement of any other form raises ValueError."""
    arrays: dict[str, _Array] = {}
    calls: list[tuple[str, list[str]]] = []
    same_as: dict[str, str] = {}
    for statement in statements:
        if found := _DECLARATION.fullmatch(statement):
            count = math.prod(map(int, re.findall(r"\d+", found["dims"])))
            arrays[found["name"]] = _Array(found["name"], found["type"], count)
        elif found := _CALL.fullmatch(statement):
            arguments = [same_as.get(name, name) for name in found["arguments"].split(", ")]
            if found["operator"] in _ONLY_RESHAPE and arguments[-1] in arrays:
                same_as[arguments[-1]] = arguments[0]  # the same numbers in the same order: no copy
            else:
                calls.append((found["function"], arguments))
        else:
            raise ValueError(f"The C generator wrote a statement of an unknown form: {statement}")

    for step, (_, arguments) in enumerate(calls):
        for name in set(arguments) & set(arrays):
            arrays[name].used.append(step)
    buffers = _share([array for array in arrays.values() if array.used])
    buffer_of = {array.name: f"buffer{n}" for n, buffer in enumerate(buffers) for array in buffer}
    return Body(
        [f"{largest.type} {buffer_of[largest.name]}[{largest.count}];" for largest, *_ in buffers],
        [(function, [buffer_of.get(name, name) for name in arguments]) for function, arguments in calls],
        sum(_BYTES[largest.type] * largest.count for largest, *_ in buffers),
    )


def _share(arrays: list[_Array]) -> list[list[_Array]]:
    """From the largest down, each array goes into the first buffer of its type that is free throughout."""
    buffers: list[list[_Array]] = []
    for array in sorted(arrays, key=lambda array: -array.count):
        for buffer in buffers:
            if buffer[0].type == array.type and not any(map(array.overlaps, buffer)):
                buffer.append(array)
                break
        else:
            buffers.append([array])
    return buffers
