"""Runs a command that can make no IPv6 socket, as under a kernel built or booted without them."""

import ctypes
import errno
import os
import platform
import socket
import struct
import sys

SOCKET_CALL = {"x86_64": 41, "aarch64": 198}[platform.machine()]
LOAD, SKIP_UNLESS_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2

# A seccomp filter. Each row is an operation, how many rows it skips, and its operand.
FILTER = [
    (LOAD, 0, 0),  # The system call's number
    (SKIP_UNLESS_EQUAL, 3, SOCKET_CALL),
    (LOAD, 0, 16),  # Its first argument
    (SKIP_UNLESS_EQUAL, 1, socket.AF_INET6),
    (RETURN, 0, FAIL_WITH | errno.EAFNOSUPPORT),
    (RETURN, 0, ALLOW),
]

if __name__ == "__main__":
    rows = b"".join(struct.pack("HBBI", code, 0, skip, operand) for code, skip, operand in FILTER)
    buffer = ctypes.create_string_buffer(rows)
    program = struct.pack("HP", len(FILTER), ctypes.addressof(buffer))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program) == 0
    os.execv(sys.argv[1], sys.argv[1:])
