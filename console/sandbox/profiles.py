"""The gateways that can be simulated."""

from collections.abc import Callable
from datetime import UTC, datetime
from random import Random, SystemRandom
from typing import Any

from console.sandbox.dialect import Dialect
from console.sandbox.dracma import Dracma
from console.sandbox.ledger import Ledger
from console.sandbox.sandbox import Sandbox
from console.sandbox.settings import Settings
from console.sandbox.timeline import Timeline
from console.sandbox.token_gateway import TokenGateway

PROFILES: dict[str, type[Dialect]] = {"dracma": Dracma, "token": TokenGateway}


def create_sandbox(
    profile: str,
    *,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    random: Random | None = None,
    key_id: str | None = None,
    secret: str | None = None,
    balance: int = 10**12,
    log_size: int = 10_000,
    **settings: Any,
) -> Sandbox:
    """Other keywords are fields of `Settings`."""
    if profile not in PROFILES:
        raise ValueError(f"There is no sandbox for {profile!r}: use {' or '.join(PROFILES)}.")
    chosen = Settings(**PROFILES[profile].defaults | settings)
    dialect = PROFILES[profile](Timeline(clock), random or SystemRandom(), chosen)
    sandbox = Sandbox(profile, dialect, Ledger(balance), log_size)
    sandbox.add_key(key_id, secret)
    return sandbox
