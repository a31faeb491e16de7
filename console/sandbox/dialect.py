"""What differs between the gateways: authentication, shapes and errors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from console.sandbox.messages import Json, Reply, Request
from console.sandbox.payments import Order, Payment
from console.sandbox.refusals import Refusal
from console.sandbox.settings import Settings
from console.sandbox.timeline import Timeline


@dataclass(slots=True)
class Credential:
    secret: str
    account: str
    kinds: tuple[str, ...]  # its scope
    revoked: bool = False


class Dialect(ABC):
    base_path: ClassVar[str]
    collections: ClassVar[Mapping[str, str]]  # path: kind
    auth_path: ClassVar[str | None]
    key_id_prefix: ClassVar[str]
    key_pattern: ClassVar[str]
    created_status: ClassVar[int]
    replay_headers: ClassVar[Mapping[str, str]]
    unique_external_id: ClassVar[bool]  # without it, only the key prevents a duplicate
    defaults: ClassVar[Json]  # settings

    def __init__(self, timeline: Timeline, random: Random, settings: Settings) -> None:
        self.timeline = timeline
        self.random = random
        self.settings = settings
        self.credentials: dict[str, Credential] = {}
        self.tokens: dict[str, tuple[Credential, float]] = {}  # with the time of expiry

    def new_trace_id(self) -> str:
        return f"{self.random.getrandbits(128):032x}"

    def issue_token(self, request: Request) -> Reply:
        raise Refusal("not_found")

    @abstractmethod
    def authenticate(self, request: Request) -> Credential: ...

    @abstractmethod
    def read_order(self, kind: str, content: Json) -> Order: ...

    @abstractmethod
    def sample_body(self, external_id: str, amount_minor: int, pix_key: str | None) -> Json: ...

    @abstractmethod
    def render(self, payment: Payment) -> Json: ...

    @abstractmethod
    def answer(self, status: int, content: Json) -> Reply: ...

    @abstractmethod
    def refuse(self, refusal: Refusal) -> Reply: ...
