"""Reads sql/manifest.toml, which lists the engine's code in load order."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from pgrec_sql.migrate.templates import SqlFile

CODE_DIRECTORY = Path(__file__).parent.parent / "sql"


@dataclass(frozen=True)
class Directory:
    """A directory of code, with the directories that it may call and the tables that it may write."""

    name: str
    files: list[str]
    calls: list[str]
    writes: list[str]

    def list_files(self) -> list[SqlFile]:
        return [SqlFile(f"{self.name}/{file}", CODE_DIRECTORY / self.name / file) for file in self.files]


def read_manifest() -> list[Directory]:
    manifest = tomllib.loads((CODE_DIRECTORY / "manifest.toml").read_text(encoding="utf-8"))
    return [Directory(**directory) for directory in manifest["directory"]]


def list_code_files() -> list[SqlFile]:
    return [file for directory in read_manifest() for file in directory.list_files()]
