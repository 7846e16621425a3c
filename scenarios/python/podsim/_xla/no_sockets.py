"""Takes the network away from a process.

libtpu asks Google Cloud's metadata server about the machine. TPU_SKIP_MDS_QUERY tells it not to, but it is closed
source, so the kernel is made to hold it to that.
"""

import ctypes
import errno
import os
import platform
import struct

# From <linux/filter.h>, <linux/seccomp.h> and <linux/prctl.h>.
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_FAIL, _ALLOW = 0x0005_0000, 0x7FFF_0000
_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES, _FILTER_MODE = 22, 38, 2
_SOCKET_ON_X86_64 = 41


def forbid_sockets() -> None:
    """Makes socket(2) fail in this thread, and in all threads and processes that it starts later."""
    if platform.machine() != "x86_64":
        raise OSError("libtpu runs only on x86-64")
    instructions = [
        (_LOAD_WORD, 0, 0, 0),  # The number of the system call.
        (_JUMP_IF_EQUAL, 0, 1, _SOCKET_ON_X86_64),
        (_RETURN, 0, 0, _FAIL | errno.EACCES),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    prctl, word = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_ulong
    if (prctl(_SET_NO_NEW_PRIVILEGES, word(1), word(0), word(0), word(0)) != 0
            or prctl(_SET_SECCOMP, word(_FILTER_MODE), program) != 0):
        raise OSError(f"cannot keep libtpu from the network: {os.strerror(ctypes.get_errno())}")
