"""The releases that a benchmark can install: the working tree, and release 0.1 as a baseline."""

import lzma
from enum import StrEnum
from pathlib import Path

import psycopg

from pgrec_sql.install import install

V0_1_SCRIPT = Path(__file__).parents[1] / "tests/upgrade/pgrec-0.1.0.sql.xz"
# No operation may take more than 1.1 times as long as in release 0.1.
MIN_SPEEDUP = 1 / 1.1


class Release(StrEnum):
    CURRENT = "current"
    V0_1 = "pgrec 0.1"


def install_release(url: str, release: Release) -> None:
    if release is Release.CURRENT:
        install(url)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(lzma.decompress(V0_1_SCRIPT.read_bytes()))
