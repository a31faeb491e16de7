"""Logs: a JSON object per line on standard error, without personal data or secrets."""

import logging
import re
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from console.domain.masking import mask_json

# They log whole addresses and headers, and a Slack address is itself a credential.
_INDISCREET = ("httpx", "httpcore", "urllib3", "authlib", "werkzeug", "sqlalchemy")
_SECRET_NAME = re.compile(
    r"(?:secret|secret_key|password|token|signature|authorization|cookie)$", re.I
)
_SECRET_IN_TEXT = re.compile(
    r"""
      (?P<query>\?)[\w.%\[\]-]{1,64}=[^\s"']*
    | (?P<userinfo>://)[^\s/@"']{1,512}(?=@)
    | (?P<webhook>(?<!\w)/webhooks/[\w-]{1,64}/)[^\s"']+
    | (?P<bearer>Bearer[ ])[^\s"']{16,}
    """,
    re.X,
)
_HIDDEN = "***"


def configure_logging(level: str) -> None:
    """Libraries' own loggers go the same way."""
    context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    structlog.configure(
        processors=[*context, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*context, structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,  # a plain traceback: no local variables
                _conceal,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _INDISCREET:
        logging.getLogger(name).setLevel(logging.WARNING)


def _conceal(_logger: object, _method: str, entry: EventDict) -> EventDict:
    # The time is ours, and masking is the dearest part of a line.
    timestamp = entry.pop("timestamp")
    return {"timestamp": timestamp, **mask_json(_without_secrets(entry))}


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _HIDDEN if _SECRET_NAME.search(str(name)) else _without_secrets(member)
            for name, member in value.items()
        }
    if isinstance(value, list | tuple | set):
        return [_without_secrets(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return _SECRET_IN_TEXT.sub(lambda found: found[found.lastgroup or 0] + _HIDDEN, str(value))
