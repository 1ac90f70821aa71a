"""Tells whether memory still shows the file that it maps, as the weights of safetensors do.

Linux gives a private mapping a page of its own at the first write to that page, and says of each
page whether it is still the file's. That takes 8 bytes to read for each page.
"""

import mmap
import os
from pathlib import Path

_ENTRY_BYTES = 8
# The top byte of an entry of /proc/self/pagemap for a page that is in memory and is a file's. The
# lowest bit says whether other mappings have the page too.
_PAGE_OF_A_FILE = b"\xa0\xa1"


class MappedFile:
    def __init__(self, path: Path, address: int, size: int) -> None:
        self._path = path
        #: From the first look at the path. On an overlay, /proc/self/maps gives another number.
        self._inode = 0
        self._first_page = address // mmap.PAGESIZE
        self._pages = (address + size - 1) // mmap.PAGESIZE - self._first_page + 1

    @staticmethod
    def at(address: int, size: int) -> "MappedFile | None":
        """None unless the memory lies in one private mapping of a file."""
        try:
            lines = Path("/proc/self/maps").read_bytes().splitlines()
        except OSError:
            return None
        for line in lines:
            span, permissions, _offset, _device, inode, *path = line.split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split(b"-"))
            if start <= address < address + size <= end:
                is_private = permissions.endswith(b"p") and inode != b"0" and bool(path)
                return MappedFile(Path(os.fsdecode(path[0])), address, size) if is_private else None
        return None

    def is_unwritten(self) -> bool:
        """False too where Linux does not say, and for a page that is not in memory."""
        wanted = self._pages * _ENTRY_BYTES
        try:
            # A descriptor that stayed open would describe the parent after a fork.
            descriptor = os.open("/proc/self/pagemap", os.O_RDONLY)
            try:
                entries = os.pread(descriptor, wanted, self._first_page * _ENTRY_BYTES)
            finally:
                os.close(descriptor)
        except OSError:
            return False
        others = entries[_ENTRY_BYTES - 1 :: _ENTRY_BYTES].translate(None, _PAGE_OF_A_FILE)
        return len(entries) == wanted and not others

    def version(self) -> tuple[int, ...] | None:
        """None once the path is no longer the file's, since the file may still be written to."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        self._inode = self._inode or status.st_ino
        return (status.st_ino, status.st_ctime_ns) if status.st_ino == self._inode else None
