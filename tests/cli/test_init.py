import re
import stat

import pytest

from console.config import load_settings
from tests.support.commands import fails, run, succeeds


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "payops.toml"


def test_init_and_upgrade_leave_private_files_that_work(config):
    output = succeeds(run("init"))
    succeeds(run("db", "upgrade"))
    succeeds(run("db", "upgrade"))

    assert load_settings().secret_key.get_secret_value() not in output
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in config.parent.iterdir()}
    assert modes == {"payops.toml": 0o600, "payops.db": 0o600}


def test_each_key_is_fresh(config):
    succeeds(run("init"))
    succeeds(run("init", PAYOPS_CONFIG="other.toml"))
    assert config.read_text() != config.with_name("other.toml").read_text()


def test_init_never_overwrites(config):
    config.write_text("mine")
    assert "exists already" in fails(run("init"))
    assert config.read_text() == "mine"


def test_the_commented_examples_are_real_settings(config, monkeypatch):
    succeeds(run("init"))
    config.write_text(re.sub(r"^# (?=\w+ = |\[)", "", config.read_text(), flags=re.M))
    monkeypatch.setenv("PAYOPS_GATEWAYS__MAIN__SECRET", "a gateway secret for tests")
    assert load_settings().gateways["main"].mode == "observe"


def test_a_command_run_from_elsewhere_meets_the_same_database(
    config, tmp_path_factory, monkeypatch
):
    succeeds(run("init"))
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.chdir(elsewhere)

    succeeds(run("db", "upgrade", PAYOPS_CONFIG=str(config)))

    assert config.with_name("payops.db").exists()
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(
    ("file", "cause"),
    [("nowhere/payops.db", "No such file or directory"), ("payops.toml", "not a database")],
)
def test_a_database_that_cannot_be_used_says_why(file, cause):
    succeeds(run("init"))
    message = fails(run("db", "upgrade", PAYOPS_DATABASE_URL=f"sqlite:///{file}"))
    assert cause in message
    assert file in message
