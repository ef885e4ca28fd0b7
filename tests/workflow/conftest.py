import pytest
from filelock import FileLock

from support.layouts import write_hospital
from support.project import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A project that has built Table 3 once. Test processes share it; tests must copy it."""
    base = tmp_path_factory.getbasetemp()
    shared = (base if worker_id == "master" else base.parent) / "finished"
    with FileLock(shared.with_suffix(".lock")):
        if not shared.exists():
            for name in ("chexpert", "mimic", "nih", "openi"):
                write_hospital(name, shared / "raw")
            project = Project.create(shared / "project", data_root=str(shared / "raw"))
            (shared / "first.log").write_text(project.snakemake().text)
    return Project(shared / "project")


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


@pytest.fixture
def raw(finished):
    return finished.path.parent / "raw"
