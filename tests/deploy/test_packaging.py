"""The command works with no checkout, installed from a wheel or from a git URL."""

import site
import sys
import venv

import pytest
from deploy.commands import MODEL, NEIGHBOURS, copy_project, is_installed, run_command, run_query


def build_wheel(project):
    """Builds the wheel from the source distribution, as a release does."""
    run_command(sys.executable, "-m", "hatchling", "build", "--target", "sdist", cwd=project)
    (source,) = project.glob("dist/*.tar.gz")
    run_command(
        sys.executable, "-m", "pip", "wheel", "--no-index", "--no-deps", "--no-build-isolation", source, cwd=project
    )
    (wheel,) = project.glob("*.whl")
    return wheel


def create_git_url(project):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), ("commit", "-m", "release")):
        run_command(*git, *step, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("release", [build_wheel, create_git_url])
def test_installed_package_needs_no_checkout(tmp_path, monkeypatch, app_url, release):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    requirement = release(copy_project(tmp_path / "project"))
    environment = tmp_path / "100% elsewhere"
    venv.create(environment)
    # Reuses the installed dependencies, so that no network is needed. The editable checkout is not on this path.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run_command(environment / "bin/python", "-m", "pip", "install", *offline, requirement, cwd=environment)
    loaded = run_command(
        environment / "bin/python",
        "-c",
        "from pgrec_sql.install import ALEMBIC_DIRECTORY; print(ALEMBIC_DIRECTORY)",
        cwd=environment,
    ).stdout
    assert loaded.startswith(str(packages))

    def run_installed_pgrec(*arguments):
        return run_command(environment / "bin/pgrec", *arguments, cwd=environment, DATABASE_URL=app_url).stdout

    run_installed_pgrec("install", *MODEL)
    run_installed_pgrec("rebuild")
    run_installed_pgrec("train")
    assert run_query(app_url, "SELECT item_id FROM recommend_for_user(3, 1)") == [(2,)]
    assert "<html" in run_installed_pgrec("report")
    assert run_query(app_url, "SELECT * FROM recommend(1)") == NEIGHBOURS
    assert "item_item_matrix" in run_installed_pgrec("export", "--dialect", "postgres", *MODEL)
    run_installed_pgrec("uninstall", "--detach", "public")
    assert not is_installed(app_url)
    assert "recommend_live" in run_installed_pgrec("demo")
