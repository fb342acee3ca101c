"""Extracts the code blocks of a page of the manual, and runs its shell commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_blocks(page, section=None):
    """Returns (language, code) for each fenced block of `page`, or of its second-level heading `section`."""
    text = (ROOT / page).read_text(encoding="utf-8")
    if section:
        (text,) = (part for part in text.split("\n## ") if part.startswith(f"{section}\n"))
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def read_code(page, language, section=None):
    return [code for block_language, code in read_blocks(page, section) if block_language == language]


def run_shell(server, script, cwd=None, **variables):
    """Runs `script` with this Python's and this server's programs on the PATH, and returns stdout and stderr."""
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, server.bindir, os.environ["PATH"])))
    environment = os.environ | {"PATH": path} | variables
    result = subprocess.run(
        ["sh", "-ec", script], cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == 0, script + result.stdout
    return result.stdout
