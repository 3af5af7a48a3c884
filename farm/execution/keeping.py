"""--keep: copies out the files that runs wrote. Each run gets a new folder, so nothing is overwritten."""

import re
from pathlib import Path, PurePosixPath

from farm.model.errors import HostError
from farm.model.verdict import Result


def keep_files(top: Path, result: Result) -> Path:
    label = re.sub(r"[^\w.+-]+", "_", result.cell.label).strip("_")[:100]
    try:
        (top / result.scenario).mkdir(parents=True, exist_ok=True)
        folder = _new_folder(top / result.scenario / label)
        for name, content in result.run.outcome.written.items():
            path = PurePosixPath(name)
            if not path.is_absolute() and ".." not in path.parts:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with (folder / path).open("xb") as file:
                    file.write(content)
    except OSError as error:
        raise HostError(
            f"cannot write {error.filename} ({error.strerror})", "choose another --keep"
        ) from None
    return folder


def _new_folder(wanted: Path) -> Path:
    folder, number = wanted, 1
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            number += 1
            folder = wanted.with_name(f"{wanted.name}-{number}")
