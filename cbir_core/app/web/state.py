"""What the server keeps between its starts, in a folder that only its user can read."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_state_path

from cbir_core.errors import CbirError, describe


def state_path(*names: str) -> Path:
    return user_state_path("cbir", appauthor=False).joinpath(*names)


def write_privately(path: Path, content: bytes) -> None:
    """Replace a file of the state folder in one step."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        state_path().chmod(0o700)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        os.replace(file.name, path)
    except OSError as error:
        raise CbirError(f"Cannot write {path}: {describe(error)}.") from error
