import pytest

from tools.check_includes import faults


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("server/ops/select.cc", '"server/store/store.h"'),
        ("server/runtime/job.cc", '"proto/chunks.h"'),
        ("server/rpc/call.cc", '"server/flags.h"'),
        ("client/cli/main.cc", '"kernels/stream.h"'),
        ("core/tensor/shape.h", '"../kernels/stream.h"'),
        ("server/store/store.cc", '"grpcpp/server.h"'),
        ("server/ops/sum.cc", "<hwy/highway.h>"),
        ("kernels/cpu/sum.cc", "<cuda_runtime.h>"),
        ("server/runtime/device.cc", '"kernels/cuda/device.h"'),
    ],
)
def test_refuses(path, header):
    [fault] = faults(path, f"#include <vector>\n#include {header}\n")
    assert fault.startswith(path)
    assert header[1:-1] in fault


@pytest.mark.parametrize("name", ["google::protobuf::internal", "grpc::internal", "grpc_core"])
def test_refuses_a_librarys_internals(name):
    [fault] = faults("proto/screen.cc", f"using ::{name}::Thing;\n")
    assert "no part of its library's interface" in fault


def test_allows_what_lies_any_distance_below():
    text = '#include "grpcpp/server.h"\n#include "kernels/stream.h"\n#include "server/rpc/call.h"\n'
    assert list(faults("server/rpc/server.cc", text)) == []
