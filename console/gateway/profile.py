"""A profile: everything that differs between gateways, as data."""

import re
from collections.abc import Iterable, Mapping

from pydantic import Field, field_validator

from console.domain.states import GATEWAY_STATES, Kind, State
from console.gateway.profile_auth import Scheme
from console.gateway.profile_parts import (
    BodyFields,
    Errors,
    HeaderName,
    KeyFormat,
    KindRoutes,
    Lists,
    ObjectFields,
    Routes,
    StatedGuarantees,
    Table,
    Timing,
    WebhookFields,
)
from console.gateway.values import as_id


class Profile(Table):
    assumed: tuple[str, ...] = ()  # keys whose values the gateway has not documented
    currency: str = Field(pattern=r"^[A-Z]{3}$")
    external_id_pattern: re.Pattern[str] = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
    max_body_bytes: int = Field(default=65536, ge=1, le=65536)
    trace_header: HeaderName | None = None
    auth: Scheme
    key: KeyFormat
    timing: Timing
    routes: Routes
    lists: Lists
    body: BodyFields
    object: ObjectFields = ObjectFields()
    statuses: dict[str, State]
    errors: Errors
    guarantees: StatedGuarantees = StatedGuarantees()
    webhook: WebhookFields = WebhookFields()

    @field_validator("statuses")
    @classmethod
    def _only_states_of_a_gateway(cls, statuses: dict[str, State]) -> dict[str, State]:
        for status, state in statuses.items():
            if state not in GATEWAY_STATES:
                raise ValueError(f"{status} must be one of {', '.join(sorted(GATEWAY_STATES))}")
        return statuses

    def routes_for(self, kind: Kind) -> KindRoutes:
        return self.routes.deposit if kind == Kind.DEPOSIT else self.routes.withdrawal

    def is_valid_key(self, key: str) -> bool:
        return _matches(self.key.pattern, key)

    def is_valid_external_id(self, text: str) -> bool:
        return _matches(self.external_id_pattern, text)

    @property
    def review_statuses(self) -> tuple[str, ...]:
        return tuple(name for name, state in self.statuses.items() if state == State.UNDER_REVIEW)

    @property
    def correctable(self) -> Mapping[str, str]:
        """The fields that a reissue may change, with their paths."""
        return {name: path for name in self.body.correctable if (path := getattr(self.body, name))}

    @property
    def personal_paths(self) -> tuple[str, ...]:
        """Where a body holds documents, PIX keys, e-mails and phones."""
        body = self.body
        return tuple(filter(None, (body.document, body.destination, body.email, *body.personal)))

    def is_correctable_fault(self, invalid_fields: Iterable[str]) -> bool:
        """Whether a reissue can change every field that a validation error names."""
        body = self.body
        changeable = {body.external_id, *self.correctable.values()}
        if "document" in self.correctable and body.document_type:
            changeable.add(body.document_type)
            # An object of the document's own, such as player.document, is rewritten whole.
            holder = body.document_type.rpartition(".")[0]
            others = (body.customer_ref, body.name, body.email, body.amount, body.destination)
            if not any(path and path.startswith(f"{holder}.") for path in others):
                changeable.add(holder)
        return set(invalid_fields) <= changeable - set(body.fixed)


def _matches(pattern: re.Pattern[str], text: str) -> bool:
    # However lax the pattern, the text has to fit in a header and in a column.
    return as_id(text) == text and text.isascii() and pattern.fullmatch(text) is not None
