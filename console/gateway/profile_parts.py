"""The tables of a profile, other than authentication. docs/profiles.md describes each key."""

import re
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from console.domain.rules import Absence, Repeat

MAX_SECONDS = 366 * 86400

DottedPath = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Route = Annotated[str, Field(pattern=r"^/[!-~]*$")]
ObjectRoute = Annotated[str, Field(pattern=r"^/[!-~]*\{id\}[!-~]*$")]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS, allow_inf_nan=False)]
SecondsOrZero = Annotated[float, Field(ge=0, le=MAX_SECONDS, allow_inf_nan=False)]
Attempts = Annotated[int, Field(ge=1, le=1000)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class KeyFormat(Table):
    header: HeaderName
    pattern: re.Pattern[str]
    replay_header: HeaderName | None = None


class Timing(Table):
    timeout_s: Seconds = 30
    connect_timeout_s: Seconds = 5
    max_attempts: Attempts = 5
    backoff_first_s: Seconds = 1
    backoff_max_s: Seconds = 60
    poll_first_s: Seconds = 5
    poll_max_s: Seconds = 900
    # No default is safe for these two: they are the gateway's to state.
    quiet_period_s: Seconds
    key_retention_s: Seconds
    token_life_s: SecondsOrZero = 0
    lookup_lag_s: SecondsOrZero = MAX_SECONDS  # never more than the quiet period


class KindRoutes(Table):
    create: Route
    list: Route
    fetch: ObjectRoute
    cancel: ObjectRoute


class Routes(Table):
    deposit: KindRoutes
    withdrawal: KindRoutes
    cancel_body: str = "{}"


class Lists(Table):
    items: DottedPath | None = None  # None: the reply is the array itself
    next_cursor: DottedPath | None = None
    has_more: DottedPath | None = None
    never_pages: bool = False
    omits_paging_on_last_page: bool = False
    external_id_param: str
    status_param: str = "status"
    updated_since_param: str = "updated_since"
    cursor_param: str = "cursor"
    limit_param: str = "limit"
    max_limit: int = Field(default=100, ge=1, le=1000)


class BodyFields(Table):
    """Where things are in a request body, and in the object that echoes it."""

    external_id: DottedPath
    amount: DottedPath
    amount_unit: Literal["minor", "major"]
    currency: DottedPath | None = None
    currency_required: bool = True
    destination: DottedPath | None = None
    destination_type: DottedPath | None = None
    destination_types: dict[Literal["cpf", "cnpj", "phone"], str] = {}
    customer_ref: DottedPath | None = None
    name: DottedPath | None = None
    email: DottedPath | None = None
    document: DottedPath | None = None
    document_type: DottedPath | None = None
    document_types: dict[Literal["cpf", "cnpj"], str] = {}
    correctable: tuple[Literal["name", "email", "document"], ...] = ()
    fixed: tuple[DottedPath, ...] = ()
    personal: tuple[DottedPath, ...] = ()


class ObjectFields(Table):
    root: DottedPath | None = None
    id: DottedPath = "id"
    status: DottedPath = "status"
    version: DottedPath | None = None
    updated_at: DottedPath | None = None
    end_to_end_id: DottedPath | None = None
    reasons: DottedPath | None = None
    paid_amount: DottedPath | None = None
    paid_currency: DottedPath | None = None
    refunded_amount: DottedPath | None = None
    refunded_currency: DottedPath | None = None
    bare_202: bool = False


class Errors(Table):
    format: Literal["problem", "message"]
    code: DottedPath = "code"
    message: DottedPath = "error"
    retryable: DottedPath | None = None
    trace_id: DottedPath | None = None
    existing: DottedPath | None = None
    fields: DottedPath | None = None
    field_name: DottedPath = "field"
    key_reused_codes: frozenset[str] = frozenset()
    duplicate_codes: frozenset[str] = frozenset()
    retry_codes: frozenset[str] = frozenset()
    seen_before_codes: frozenset[str] = frozenset()
    in_progress_statuses: frozenset[int] = frozenset()
    in_progress_wait_s: tuple[Seconds, Seconds] | None = None
    blocked_codes: frozenset[str] = frozenset()
    uncorrectable_codes: frozenset[str] = frozenset()
    balance_codes: frozenset[str] = frozenset()
    too_late_codes: frozenset[str] = frozenset()
    advice: dict[str, str] = Field(default_factory=dict)  # by code, for `payops gateway check`

    @property
    def listed_codes(self) -> frozenset[str]:
        return frozenset().union(*(codes for name, codes in self if name.endswith("_codes")))

    @model_validator(mode="after")
    def _knows_a_running_key(self) -> Self:
        # Left out, "this key is still running" would read as a refusal and release a reserve.
        if not (self.retry_codes or self.in_progress_statuses):
            raise ValueError(
                "set retry_codes or in_progress_statuses to the gateway's answer "
                "for a key that is still running"
            )
        return self


class StatedGuarantees(Table):
    repeat: Repeat | None = None  # None: safe if the profile has duplicate codes
    absence: Absence = Absence.PROVABLE


class WebhookFields(Table):
    id: DottedPath | None = None
    external_id: DottedPath | None = None
