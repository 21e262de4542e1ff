"""Reading a file's bytes, and replacing files so that a failure leaves the old ones whole."""

import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from rsm.core.errors import RSMError
from rsm.core.limits import require_within
from rsm.core.notes import Note, option
from rsm.sheets.limits import MAX_BYTES

PathLike = str | os.PathLike[str]


def as_path(path: PathLike, *suffixes: str) -> Path:
    """Read a path argument. With `suffixes`, the name must end in one of them."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path) or not Path(path).name:
        raise RSMError(f"Expected the path of a file, not {type(path).__name__} {path!r:.60}.")
    path = Path(path).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise RSMError(f"Cannot write {path.name}: its name must end in {' or '.join(suffixes)}.")
    return path


def refusal(problem: str, code: str = "file_exists") -> RSMError:
    """The error for a file that is not replaced unasked."""
    remedy = "Choose another name, or replace it with ", option("overwrite", True), "."
    return RSMError(Note(f"{problem}, so nothing was written. ", *remedy, code=code))


def read_bytes(path: Path) -> bytes:
    """Read a file or a pipe, up to the limit of size."""
    try:
        size = path.stat().st_size  # 0 for a pipe
        require_within(f"bytes in {path.name}", size, MAX_BYTES)
        with path.open("rb") as file:
            raw = file.read() if size else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RSMError(f"Cannot read {path.name}: {error.strerror}.") from None
    require_within(f"bytes in {path.name}", len(raw), MAX_BYTES)
    return raw


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Write all of the files or none. Each is complete on disk before it takes its name.

    All but the last are copied first, so that they can be put back: give the largest last.
    """
    targets = [path.resolve() for path in contents]  # write through links
    token = secrets.token_hex(4)
    new, old = ([p.with_name(f".{p.name}.{token}.{k}") for p in targets] for k in ("new", "old"))
    swapping = False
    try:
        for target, draft, content in zip(targets, new, contents.values(), strict=True):
            _draft(draft, content, target)
        for target, copy in zip(targets[:-1], old, strict=False):
            if target.exists():
                shutil.copy2(target, copy)
        swapping = True
        for target, draft in zip(targets, new, strict=True):
            draft.replace(target)
    except OSError as error:
        raise RSMError(
            f"Cannot write {target.name}: {error.strerror or error}. Nothing was changed. Check "
            "the folder, and close the file if it is open in another program."
        ) from None
    finally:
        if swapping and new[-1].exists():
            for target, draft, copy in zip(targets, new, old, strict=True):
                if not draft.exists():
                    copy.replace(target) if copy.exists() else target.unlink()
        for leftover in filter(os.path.exists, (*new, *old)):
            leftover.unlink()


def _draft(draft: Path, content: bytes, target: Path) -> None:
    with draft.open("xb") as file:
        if target.exists():
            target.open("r+b").close()  # renaming alone would get past a read-only file
            shutil.copymode(target, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
