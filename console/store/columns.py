"""Column types that behave alike on SQLite and PostgreSQL."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import DateTime, Dialect, LargeBinary, Text, TypeDecorator

from console.lifecycle.operation import Shown
from console.store.keyring import Keyring


class Moment(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class ShownObjects(TypeDecorator[tuple[Shown, ...]]):
    """JSON, without the fields that have their default. It holds nothing personal."""

    impl = Text
    cache_ok = True
    _adapter = TypeAdapter(tuple[Shown, ...])

    def process_bind_param(self, value: tuple[Shown, ...] | None, dialect: Dialect) -> str:
        return self._adapter.dump_json(value or (), exclude_defaults=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[Shown, ...]:
        return self._adapter.validate_json(value or "[]")


def attach_keyring(dialect: Dialect, keyring: Keyring) -> None:
    """A column type is told only its dialect, of which each engine has its own."""
    vars(dialect)["keyring"] = keyring


class Sealed(TypeDecorator[Any]):
    """Bytes, encrypted at rest. Such a column cannot be compared or sorted in SQL."""

    impl = LargeBinary
    cache_ok = True

    def encode(self, value: Any) -> bytes:
        return bytes(value)

    def decode(self, plain: bytes) -> Any:
        return plain

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else vars(dialect)["keyring"].seal(self.encode(value))

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self.decode(vars(dialect)["keyring"].open(value))


class SealedText(Sealed):
    cache_ok = True

    def encode(self, value: str) -> bytes:
        return value.encode()

    def decode(self, plain: bytes) -> str:
        return plain.decode()


class SealedJson(Sealed):
    cache_ok = True

    def encode(self, value: Any) -> bytes:
        return json.dumps(value).encode()

    def decode(self, plain: bytes) -> Any:
        return json.loads(plain)
