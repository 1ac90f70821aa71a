"""Tells whether the bytes of a weight's storage have changed, without reading them if possible.

A tensor's version counter misses writes through `.data` and NumPy, and inference tensors have none.
But PyTorch can mark a storage as copy-on-write, and removes the mark whenever it gives out a
pointer that could write. Frit sets the mark and keeps no second owner, so that PyTorch never copies
and the storage stays where it is. A storage that has lost its mark, or cannot have one, is hashed,
unless it maps a file and is unwritten.
"""

import collections
import ctypes
import functools
import gc
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch._C import _data_address, _is_cow_tensor, _storage_address

from frit._torch.digest import borrowed, digest
from frit._torch.mapped_files import MappedFile

# A copy of this many bytes is compared in about a microsecond, and then the storage needs no mark.
_COMPARED_BYTES = 16 << 10

#: Held while a storage is hashed and marked, and while weights are packed.
LOCK = threading.RLock()

# Setting a mark again would hide a write from a second watch, so each storage has one.
_watches: dict[int, "Watch"] = {}


class Census:
    """The tensors that Python has, which are looked for once, and only if someone asks."""

    @functools.cached_property
    def by_storage(self) -> dict[int, list[torch.Tensor]]:
        found = collections.defaultdict(list)
        for each in gc.get_objects():
            if type(each) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(each):
                found[_storage_address(each)].append(each)
        return found


class Watch:
    """Lives as long as its storage, and does not keep the storage alive."""

    def __init__(self, storage: Any) -> None:
        #: Each is called when the storage is freed, before its address can serve again.
        self.observers: weakref.WeakKeyDictionary[Any, Callable[[Any, Watch], None]]
        self.observers = weakref.WeakKeyDictionary()
        self._state: object = None
        self._marked_address: int | None = None
        #: The file that the memory at this address maps, and its version if the state is its own.
        self._address: int | None = None
        self._file: MappedFile | None = None
        self._file_version: object = None
        #: The address and the counts of owners with which the storage could not be marked.
        self._refused: tuple[int, int, int] | None = None
        weakref.finalize(storage, self._end, storage._cdata).atexit = False

    @staticmethod
    def of(tensor: torch.Tensor) -> "Watch":
        address = _storage_address(tensor)
        if address not in _watches:
            _watches[address] = Watch(tensor.untyped_storage())
        return _watches[address]

    def state(self, tensor: torch.Tensor, census: Census, threads: int) -> object:
        """A value that is equal for equal bytes. The tensor is any view of the storage."""
        address = _data_address(tensor)
        if _is_cow_tensor(tensor) and address == self._marked_address:
            return self._state
        storage = tensor.untyped_storage()
        if tensor.is_cpu and (size := storage.nbytes()) <= _COMPARED_BYTES:
            return ctypes.string_at(address, size)
        with LOCK:
            if not self._shows_the_same_file(tensor, address):
                self._marked_address = self._file_version = None
                version = self._file and self._file.version()
                # The mark comes first, so that it shows a write by another thread during the hash.
                is_marked = self._file is None and self._mark(tensor, census)
                self._state = digest(borrowed(tensor), threads)
                if self._file and self._file.is_unwritten():
                    self._file_version = version
                elif is_marked:
                    self._marked_address = _data_address(tensor)
            return self._state

    def _shows_the_same_file(self, tensor: torch.Tensor, address: int) -> bool:
        if address != self._address:
            storage = tensor.untyped_storage()
            may_be_mapped = tensor.is_cpu and not storage.resizable()
            self._file = MappedFile.at(address, storage.nbytes()) if may_be_mapped else None
            self._address, self._file_version = address, None
        file, version = self._file, self._file_version
        if file is None or version is None:
            return False
        return version == file.version() and file.is_unwritten()

    def _mark(self, tensor: torch.Tensor, census: Census) -> bool:
        situation = _data_address(tensor), _owners(tensor), tensor._use_count()
        if situation == self._refused:
            return False
        self._refused = situation
        if _may_be_exported(tensor, census):
            return False
        try:
            torch._lazy_clone(tensor.detach())
        except RuntimeError:  # The memory is a file's, NumPy's, or shared with other processes.
            return False
        self._refused = None
        # Another thread may have begun to write just before the mark.
        return bool(_is_cow_tensor(tensor)) and not _may_be_exported(tensor, census)

    def _end(self, address: int) -> None:
        del _watches[address]
        for observer, notify in list(self.observers.items()):
            notify(observer, self)


def _owners(tensor: torch.Tensor) -> int:
    """Python's object for the storage is an owner too, and is not counted."""
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata)) - 1


def _may_be_exported(tensor: torch.Tensor, census: Census) -> bool:
    """Whether an array of NumPy or of DLPack may hold a pointer that it got before the mark.

    Such an array owns a tensor. NumPy's is another tensor, and makes the storage unresizable.
    DLPack's is held from C++, so Python either does not see it or sees a second user.
    """
    owners = _owners(tensor)
    if owners == 1:
        return bool(tensor._use_count() > 1)
    if not tensor.untyped_storage().resizable():
        return True
    visible = census.by_storage[_storage_address(tensor)]
    return len(visible) != owners or any(each._use_count() > 1 for each in visible)
