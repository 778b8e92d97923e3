import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test has a folder of its own, with the sample files, and its own home."""
    shutil.copytree(ROOT / "testdata/customers", tmp_path / "testdata/customers")
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def python(code, **options):
    """What a new interpreter prints."""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=240, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run


def command(*words, **options):
    return subprocess.run([sys.executable, "-m", "driftline", *words], capture_output=True, text=True, **options)


def port_of(server):
    port = os.environ.get(f"DRIFTLINE_TEST_{server}_PORT")
    assert port, "the test servers are not running: run scripts/test --python"
    return port


@pytest.fixture
def postgres():
    """An empty database's address, and a function that runs SQL in it."""
    server = f"postgres://postgres@127.0.0.1:{port_of('POSTGRES')}"
    name = f"python_{uuid.uuid4().hex}"

    def psql(sql, database=name):
        subprocess.run(["psql", "-qX", "-v", "ON_ERROR_STOP=1", f"{server}/{database}", "-c", sql], check=True)

    psql(f"create database {name}", "postgres")
    yield f"{server}/{name}", psql
    psql(f"drop database {name} with (force)", "postgres")


@pytest.fixture
def bucket(monkeypatch):
    endpoint = f"http://127.0.0.1:{port_of('S3')}"
    name = f"python-{uuid.uuid4().hex}"
    signed = ["curl", "-sSf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "testkey:testsecret"]
    subprocess.run([*signed, "-X", "PUT", f"{endpoint}/{name}"], check=True)
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "testkey", "SECRET_ACCESS_KEY": "testsecret"}
    for key, value in {**settings, "REGION": "us-east-1", "ALLOW_HTTP": "true"}.items():
        monkeypatch.setenv(f"AWS_{key}", value)
    return f"s3://{name}"
