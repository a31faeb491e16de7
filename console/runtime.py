"""One installation: its settings, its gateways and its database."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from console.config import Settings
from console.domain.clock import Clock
from console.domain.policy import Policy
from console.gateway import Gateway
from console.store import schema
from console.store.store import Store


@dataclass(frozen=True, slots=True)
class Runtime:
    settings: Settings
    gateways: Mapping[str, Gateway]
    store: Store
    policy: Policy


def open_store(
    settings: Settings, *, clock: Clock | None = None, random: Random | None = None
) -> Store:
    keys = [settings.secret_key, *settings.previous_secret_keys]
    secrets = [key.get_secret_value() for key in keys]
    return Store(settings.database_url, secrets, clock=clock, random=random)


def open_runtime(
    settings: Settings, *, clock: Clock | None = None, random: Random | None = None
) -> Runtime:
    """Refuses a database of another schema, or one that the secret key does not open."""
    store = open_store(settings, clock=clock, random=random)
    schema.check(store)
    return Runtime(settings, settings.open_gateways(), store, settings.approvals.policy)
