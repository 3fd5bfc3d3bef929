"""The copies that a site keeps of its services' datasets, and the workers that write them."""

import asyncio
import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from tidegate.schema.errors import Failed
from tidegate.services.lookups.copy_file import CopyFile, Layout
from tidegate.tasks import within
from tidegate.workers.pool import Pool
from tidegate.workers.process import Arguments, Result

FEW_ROWS, FEW_BYTES = 5000, 1 << 20
"""The most that a call may look up in the site's own process. A call that needs more goes to a worker."""
WRITING_SECONDS = 600
_IDLE_SECONDS = 3


class KeptFile:
    """A file in a folder of its own, which is deleted as soon as no service or call refers to this object."""

    def __init__(self, folder: Path, name: str) -> None:
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            self.path = Path(tempfile.mkdtemp(dir=folder), name)
            weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)
            self.path.touch(0o600)
        except OSError as error:
            raise Failed(f"the site cannot keep a copy of a dataset in its home: {error.strerror}") from None


class Copy(KeptFile):
    """The rows of a dataset, or of a node that is computed from datasets."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        super().__init__(folder, "rows.db")
        self.layout = layout

    @cached_property
    def file(self) -> CopyFile:
        """The site's own reader, for small calls."""
        file = CopyFile(self.path, self.layout, FEW_ROWS, FEW_BYTES)
        weakref.finalize(self, file.close)
        return file


class Copies:
    """Makes copies in workers that end when they are idle, so the memory for reading a dataset is freed."""

    def __init__(self, home: Path) -> None:
        self.home, self._folder = home, home / "copies"
        shutil.rmtree(self._folder, ignore_errors=True)
        self._workers: Pool | None = None
        self._jobs = 0
        self._dismissal: asyncio.TimerHandle | None = None

    def new(self, layout: Layout) -> Copy:
        return Copy(self._folder, layout)

    def new_index(self) -> KeptFile:
        """Gives an empty file for the index of a link's master."""
        return KeptFile(self._folder, "master.index")

    async def in_worker(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        if self._dismissal:
            self._dismissal.cancel()
        self._workers = self._workers or Pool(size=8, queue=1024)
        self._jobs += 1
        try:
            async with within(WRITING_SECONDS, "a dataset was not read"):
                return await self._workers.run(function, *arguments)
        finally:
            self._jobs -= 1
            if not self._jobs:
                self._dismissal = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._dismiss)

    def _dismiss(self) -> None:
        if self._workers:
            self._workers.close()
        self._workers = None

    def close(self) -> None:
        self._dismiss()
        shutil.rmtree(self._folder, ignore_errors=True)
