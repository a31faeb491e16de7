import json
import logging

import pytest
import structlog

from console.logs import configure_logging

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def logged(capsys):
    """Runs a function under the real configuration, and gives the lines that it logged."""

    def lines(act):
        root = logging.getLogger()
        handlers, level, config = root.handlers[:], root.level, structlog.get_config()
        configure_logging("info")
        try:
            act(structlog.get_logger())
        finally:
            root.handlers, root.level = handlers, level
            logging.captureWarnings(False)
            structlog.configure(**config)
        return [json.loads(line) for line in capsys.readouterr().err.splitlines()]

    return lines


def test_ours_and_a_librarys_lines_are_json_and_carry_the_trace_id(logged):
    def act(log):
        with structlog.contextvars.bound_contextvars(trace_id=TRACE_ID):
            log.debug("quiet")
            log.info("two\nlines", status=201)
            logging.getLogger("waitress").warning("depth is %d", 3)

    ours, theirs = logged(act)
    assert (ours["event"], ours["status"], ours["level"]) == ("two\nlines", 201, "info")
    assert (theirs["event"], theirs["logger"]) == ("depth is 3", "waitress")
    assert ours["trace_id"] == theirs["trace_id"] == TRACE_ID


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("CPF 123.456.789-09", "123.456.789-09"),
        ("cliente@mail.example", "cliente@"),
        ("GET /search?q=Cliente+Exemplo", "Cliente"),
        ("POST /webhooks/main/an-unguessable-token", "unguessable"),
        ("postgresql://payops:hunter2@db/payops", "hunter2"),
        ("Bearer payops_0123456789abcdef", "0123456789abcdef"),
    ],
)
def test_personal_data_and_secrets_are_hidden_wherever_they_stand(logged, text, hidden):
    def act(log):
        log.info(text, nested={"items": [text]}, error=ValueError(text))
        logging.getLogger("library").warning("%s", text)
        log.error("failed", exc_info=ValueError(text))

    lines = logged(act)
    assert len(lines) == 3
    assert hidden not in json.dumps(lines)


def test_no_named_secret_local_variable_or_httpx_address_is_logged(logged):
    def act(log):
        kept_quiet = "hunter" + str(2)
        logging.getLogger("httpx").info("POST https://hooks.example/%s", kept_quiet)
        try:
            raise ValueError("boom")
        except ValueError:
            log.exception("failed", client_secret=kept_quiet, headers={"Cookie": kept_quiet})

    (line,) = logged(act)
    assert "ValueError: boom" in line["exception"]
    assert "hunter2" not in json.dumps(line)
