"""Points editable installs of the user's checkout at the scratch tree instead.

Python imports this at start-up. It serves environments outside the checkout, which are not copied.
"""

from __future__ import annotations

import os
import site
import sys

CHECKOUT = os.environ.get("SHEPHERD_CHECKOUT", "")
TREE = os.environ.get("SHEPHERD_SCRATCH_TREE", "")


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def moved(path: str) -> str:
    if is_within(path, CHECKOUT) and not is_within(path, TREE):
        return TREE + path[len(CHECKOUT) :]
    return path


def move_path_files(folder: str) -> None:
    for name in sorted(os.listdir(folder)):
        if not name.endswith(".pth"):
            continue
        with open(os.path.join(folder, name), "rb") as file:
            paths = [os.fsdecode(line).rstrip() for line in file]
        for path in paths:
            if moved(path) != path:
                # In a sandbox the checkout is out of sight, so Python has not added it.
                sys.path[:] = [entry for entry in sys.path if entry != path]
                sys.path.append(moved(path))


def move_setuptools_finders() -> None:
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping: dict[str, str] = getattr(finder, "MAPPING", {})
            mapping.update({package: moved(path) for package, path in mapping.items()})
            for paths in getattr(finder, "NAMESPACES", {}).values():
                paths[:] = map(moved, paths)


def main() -> None:
    for folder in [*site.getsitepackages(), site.getusersitepackages()]:
        if folder in sys.path and os.path.isdir(folder):
            move_path_files(folder)
    move_setuptools_finders()
    __import__("shepherd_copies")


if CHECKOUT and TREE:
    main()
