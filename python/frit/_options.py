"""The options of `load` and `compile`, as a model remembers them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from frit import _core


class Options(NamedTuple):
    threads: int
    max_variants: int
    optimize: bool
    disable_passes: Iterable[str]
    seed: int
    memory_limit: int | None
    cache_dir: str | os.PathLike[str] | None
    device: str
    require_device: bool
    skip_padding: bool
    flush_subnormals: bool

    def settled(self) -> "Options":
        """The same options, made fit to be pickled and used again from any working folder.

        An invalid option stays as it is, for `to_core` to refuse.
        """
        passes, folder = self.disable_passes, self.cache_dir
        if isinstance(passes, Iterable) and not isinstance(passes, str):
            passes = tuple(passes)
        if folder and isinstance(folder, str | os.PathLike):
            folder = Path(folder).absolute()
        return self._replace(disable_passes=passes, cache_dir=folder)

    def to_core(self) -> _core.Options:
        return _core.Options(*self)
