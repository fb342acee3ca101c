import shutil
import subprocess

import pytest


@pytest.fixture
def require_command():
    """Skips the test unless the command succeeds."""

    def skip_on_failure(requirement, program, *arguments, cwd=None):
        if not shutil.which(program) or subprocess.run([program, *arguments], cwd=cwd, capture_output=True).returncode:
            pytest.skip(f"needs {requirement}")

    return skip_on_failure
