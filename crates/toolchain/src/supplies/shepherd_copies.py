"""Keeps tests from running a copy of the project that is installed outside its folder.

Such a copy is as old as the last `pip install .`. The project's own files go before it on the path.
Where they cannot stand in for it, as when it has compiled parts, importing it ends the command.
"""

from __future__ import annotations

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

TREE = os.environ.get("SHEPHERD_SCRATCH_TREE") or os.environ.get("SHEPHERD_TEST_TREE", "")
CHECKOUT = os.environ.get("SHEPHERD_CHECKOUT") or TREE
NOT_RUN = 127
ADVICE = "use `pip install -e`, in a .venv inside the project if it has compiled parts"


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def lines_of(*path: str) -> list[str]:
    try:
        with open(os.path.join(*path), "rb") as file:
            return [os.fsdecode(line).strip() for line in file]
    except OSError:
        return []


def normal(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def projects_around(folder: str) -> Iterator[tuple[str, str]]:
    """The name and the folder of each project from `folder` up to the root."""
    while is_within(folder, TREE):
        section = ""
        for line in lines_of(folder, "pyproject.toml") + lines_of(folder, "setup.cfg"):
            key, _, value = line.partition("#")[0].partition("=")
            section = key.strip() if key.startswith("[") else section
            if key.strip() == "name" and section in ("[project]", "[tool.poetry]", "[metadata]"):
                yield normal(value.strip(" \t'\"")), folder
        folder = os.path.dirname(folder)


def source_of(record: str) -> dict[str, Any]:
    """The installer's note of where a package came from, if that is on this machine."""
    origin = "".join(lines_of(record, "direct_url.json"))
    return dict(__import__("json").loads(origin)) if "file://" in origin else {}


def home_of(record: str, named: dict[str, str]) -> str | None:
    """The folder of the project that `record` is of a copy of, if it is one of the tree's."""
    source = source_of(record)
    if source:
        from urllib.parse import unquote, urlsplit

        path = os.path.realpath(unquote(urlsplit(source["url"]).path))
        is_compiled = any(".so," in line for line in lines_of(record, "RECORD"))
        if source.get("dir_info", {}).get("editable") and not is_compiled:
            return None
        if "dir_info" in source and is_within(path, CHECKOUT):
            return TREE + path[len(CHECKOUT) :]
    return named.get(normal(os.path.basename(record).partition("-")[0]))


def is_from_this_check(record: str) -> bool:
    started = os.path.join(os.environ.get("SHEPHERD_TEST_REPORTS", os.devnull), "started")
    return os.path.exists(started) and os.path.getmtime(record) >= os.path.getmtime(started)


def roots_of(tops: set[str], home: str) -> set[str]:
    """The folders from which those packages and modules can be imported."""
    roots = [os.path.join(home, name) for name in ("src", "lib", "python")] + [home]
    found = set()
    for top in tops:
        # A folder of data or of C sources may have a package's name.
        for mark in (os.path.join(top, "__init__.py"), top + ".py", top):
            having = [root for root in roots if os.path.exists(os.path.join(root, mark))]
            if having:
                found.add(having[0])
                break
    return found


class Refusal:
    """Ends the process when it is about to import one of a copy's files."""

    def __init__(self, tops: set[str], files: set[str]) -> None:
        self.tops, self.files = tops, files
        # A test runner redirects the usual one.
        self.errors = os.dup(2)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name.partition(".")[0] not in self.tops:
            return
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin in self.files:
            said = f"\n`{name}` is an installed copy of the project; {ADVICE}\n"
            os.write(self.errors, said.encode())
            os._exit(NOT_RUN)


def stand_in(library: str, record: str, home: str) -> None:
    listed = [line.rsplit(",", 2)[0] for line in lines_of(record, "RECORD")]
    # An editable install brings modules of its own that lead to the project's.
    kinds = (".so",) if source_of(record).get("dir_info", {}).get("editable") else (".py", ".so")
    code = [path for path in listed if path.endswith(kinds) and not path.startswith(".")]
    tops = {path.partition("/")[0].partition(".")[0] for path in code}
    is_compiled = any(path.endswith(".so") for path in code)
    for root in sorted(roots_of(tops, home)):
        if not is_compiled:
            sys.path.insert(sys.path.index(library), root)
        # The programs that a test starts may not get this hook.
        inherited = [
            path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path not in ("", root)
        ]
        os.environ["PYTHONPATH"] = os.pathsep.join([*inherited, root])
    sys.meta_path.insert(0, Refusal(tops, {os.path.join(library, path) for path in code}))


def main() -> None:
    named = dict(projects_around(os.getcwd()))
    for library in [*site.getsitepackages(), site.getusersitepackages()]:
        # A copy in an environment of the project's own is installed anew before its tests run.
        if (
            library not in sys.path
            or not os.path.isdir(library)
            or is_within(os.path.realpath(library), TREE)
        ):
            continue
        for name in sorted(os.listdir(library)):
            record = os.path.join(library, name)
            home = home_of(record, named) if name.endswith(".dist-info") else None
            if home and not is_from_this_check(record):
                stand_in(library, record, home)


if TREE:
    main()
