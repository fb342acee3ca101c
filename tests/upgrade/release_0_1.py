"""Installs release 0.1 from the output of its own `pgrec sql`."""

import lzma
from pathlib import Path

from deploy.commands import run_query

RELEASE_0_1_SCRIPT = Path(__file__).parent / "pgrec-0.1.0.sql.xz"


def install_release_0_1(url):
    run_query(url, lzma.decompress(RELEASE_0_1_SCRIPT.read_bytes()).decode())
