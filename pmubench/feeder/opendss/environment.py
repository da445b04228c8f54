"""Keeps OpenDSS from crashing in a new thread after the program has set an environment variable.

The engine's Pascal runtime notes the address of the environment when it is loaded, and reads it at each
thread's first call. Adding a variable, as importing scikit-learn does, can free that memory. The runtime
offers no way to reset the address, and the user may have loaded the engine first, so it is overwritten.
"""

import ctypes
import os
import struct
from pathlib import Path

_VARIABLE = b"U_$SYSTEM_$$_ENVP\0"
_MAPS = Path("/proc/self/maps")
_ELF_64 = b"\x7fELF\x02\x01"  # little-endian
_SYMBOL_TABLE = 2


def pin_environment() -> None:
    """Point the loaded engine at a copy of the environment that is never freed. Does nothing off Linux."""
    if not _MAPS.exists():
        return
    for mapping in _MAPS.read_bytes().splitlines():
        addresses, _, offset, _, _, *name = mapping.split(maxsplit=5)
        if name and b"libdss_capi" in name[0] and int(offset, 16) == 0:
            library = Path(os.fsdecode(name[0]))
            if library.is_file() and (place := _symbol_offset(library.read_bytes())):
                entries = [b"%s=%s" % entry for entry in os.environb.items()]
                copy = (ctypes.c_char_p * (len(entries) + 1))(*entries)
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(copy))
                start = int(addresses.partition(b"-")[0], 16)
                ctypes.c_void_p.from_address(start + place).value = ctypes.addressof(copy)
            return


def _symbol_offset(library: bytes) -> int | None:
    """Where the variable lies from the library's start. It is not exported, so only the file can tell."""
    if not library.startswith(_ELF_64):
        return None
    table, count = struct.unpack_from("<Q12xH", library, 0x28)
    sections = [struct.unpack_from("<4xI16xQQI", library, table + 64 * index) for index in range(count)]
    for kind, start, size, link in sections:
        if kind == _SYMBOL_TABLE:
            names = sections[link][1]
            wanted = library.find(_VARIABLE, names) - names
            symbols = struct.iter_unpack("<I4xQ8x", library[start : start + size])
            return next((value for name, value in symbols if name == wanted), None)
    return None
