"""Checks that the given C++ files include only what docs/architecture.md allows their folder."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer may include its own folder, the layers that it names, and all that they may include.
LAYERS = {
    "core/base/": [],
    "core/tensor/": ["core/base/"],
    "core/text/": ["core/tensor/"],
    "core/files/": ["core/text/"],
    "core/program/": ["core/text/"],
    "core/language/": ["core/program/"],
    "proto/": ["core/language/"],
    "client/": ["proto/", "core/files/"],
    "kernels/": ["core/program/"],
    "server/ops/": ["kernels/"],
    "server/store/": ["server/ops/", "core/files/"],
    "server/runtime/": ["server/store/"],
    "server/monitor/": ["server/runtime/"],
    "server/rpc/": ["server/monitor/", "proto/"],
    "server/": ["server/rpc/"],
}

# The only folders in which a library's headers may appear.
HOMES = {
    r"grpc(pp)?/|google/protobuf/|tensift/v1/": ("proto/", "server/rpc/", "client/"),
    r"hwy/|sleef": ("kernels/cpu/",),
    r"cuda[_./]|cub/|thrust/|kernels/cuda/": ("kernels/cuda/",),
}

# The parts of Protobuf and gRPC that any release may change.
INTERNALS = r"\b(?:protobuf|grpc)::internal\b|\bgrpc_core::"


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer)), None)


def reaches(layer: str, other: str) -> bool:
    return layer == other or any(reaches(below, other) for below in LAYERS[layer])


def faults(path: str, text: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        return
    for name in re.findall(INTERNALS, text):
        yield f"{path}: {name} is no part of its library's interface"
    for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        if ".." in header:
            yield f"{path}: name {header} from the root"
        if (other := layer_of(header)) and not reaches(layer, other):
            yield f"{path}: {layer} may not include {header}"
        for pattern, homes in HOMES.items():
            if re.match(pattern, header) and not path.startswith(homes):
                yield f"{path}: {header} belongs in {' or '.join(homes)}"


if __name__ == "__main__":
    found = [fault for path in sys.argv[1:] for fault in faults(path, Path(path).read_text())]
    sys.exit("\n".join(found) or 0)
