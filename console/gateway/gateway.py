"""A configured gateway: it builds requests and reads bodies, and touches no network."""

from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from console.domain import strict_json
from console.domain.replies import GatewayObject, Payment, Reply
from console.domain.rules import Guarantees, Repeat, Rules
from console.domain.states import Kind
from console.domain.text import N_, InvalidInput
from console.gateway.objects import read_object
from console.gateway.payments import read_payment
from console.gateway.profile import Profile
from console.gateway.profile_files import load_profile
from console.gateway.redaction import redact, safe_headers, spellings
from console.gateway.reissue import reissue_body
from console.gateway.request import Call, Request
from console.gateway.settings import GatewaySettings
from console.gateway.values import as_id, pick
from console.gateway.verdicts import read_reply


class Gateway:
    def __init__(self, name: str, settings: GatewaySettings) -> None:
        self.name = name
        self.settings = settings
        self.profile = load_profile(settings.profile)
        self.rules = _rules(self.profile, settings)

    def __repr__(self) -> str:
        return f"Gateway({self.name!r})"

    def read_payment(self, kind: Kind, body: bytes) -> Payment:
        """Raises InvalidInput for a body whose id, amount or currency is not beyond question."""
        return read_payment(self.profile, kind, body)

    def reissue_body(
        self, kind: Kind, body: bytes, external_id: str, changes: Mapping[str, str]
    ) -> bytes:
        """`changes` is keyed as `profile.correctable` is, and so is an InvalidInput's field."""
        return reissue_body(self.profile, kind, body, external_id, changes)

    def read_object(self, kind: Kind, raw: bytes) -> GatewayObject:
        """Read a stored `GatewayObject.raw` again."""
        found = read_object(self.profile, kind, strict_json.loads(raw, "object", mend_text=True))
        if found is None:
            raise InvalidInput("object", N_("The object lacks an id, an external_id or a status."))
        return found

    def read_recorded_reply(
        self, kind: Kind, status: int, headers: Mapping[str, str], body: bytes
    ) -> Reply:
        """Judge the reply that another connector got to its create. `body` is UTF-8."""
        secrets = spellings(self.settings.secret.get_secret_value())
        kept = safe_headers(
            (name, redact(value.encode(errors="replace"), secrets).decode())
            for name, value in headers.items()
        )
        return read_reply(self.profile, Call.CREATE, kind, status, kept, redact(body, secrets))

    def read_webhook(self, body: bytes) -> tuple[str | None, str | None]:
        """The gateway's id and the external_id. Raises InvalidInput for what is not JSON."""
        document = strict_json.loads(body, mend_text=True)
        fields = self.profile.webhook
        return as_id(pick(document, fields.id)), as_id(pick(document, fields.external_id))

    def create(self, kind: Kind, body: bytes, key: str, *, path: str | None = None) -> Request:
        """`path` is the one stored with the key, which outlasts a change of profile."""
        path = path or self.profile.routes_for(kind).create
        return Request(Call.CREATE, kind, path, body, key)

    def cancel(self, kind: Kind, gateway_id: str, key: str) -> Request:
        path = _with_id(self.profile.routes_for(kind).cancel, gateway_id)
        return Request(Call.CANCEL, kind, path, self.profile.routes.cancel_body.encode(), key)

    def fetch(self, kind: Kind, gateway_id: str) -> Request:
        return Request(Call.FETCH, kind, _with_id(self.profile.routes_for(kind).fetch, gateway_id))

    def look_up(self, kind: Kind, external_id: str) -> Request:
        return self._listing(kind, {self.profile.lists.external_id_param: external_id})

    def list(
        self,
        kind: Kind,
        *,
        status: str | None = None,
        updated_since: datetime | None = None,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Request:
        lists = self.profile.lists
        since = updated_since and updated_since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        query = {
            lists.status_param: status,
            lists.updated_since_param: since,
            lists.cursor_param: cursor,
            lists.limit_param: str(max(1, min(limit, lists.max_limit))),
        }
        return self._listing(kind, {name: value for name, value in query.items() if value})

    def _listing(self, kind: Kind, query: Mapping[str, str]) -> Request:
        route = self.profile.routes_for(kind).list
        joint = "&" if "?" in route else "?"
        return Request(Call.LIST, kind, route + joint + urlencode(query, quote_via=quote))


def _with_id(route: str, gateway_id: str) -> str:
    segment = quote(gateway_id, safe="")
    if not segment.strip("."):  # as it stands, ".." would step out of the route
        segment = segment.replace(".", "%2E")
    return route.replace("{id}", segment)


def _rules(profile: Profile, settings: GatewaySettings) -> Rules:
    timing = profile.timing.model_dump(exclude={"connect_timeout_s"})
    timing |= settings.model_dump(include=set(timing), exclude_none=True)
    timing["lookup_lag_s"] = min(timing["lookup_lag_s"], timing["quiet_period_s"])
    tells_duplicates = bool(profile.errors.duplicate_codes)
    return Rules(
        key_id=settings.key_id,
        guarantees=Guarantees(
            profile.guarantees.repeat or (Repeat.SAFE if tells_duplicates else Repeat.LOOK_FIRST),
            absence=profile.guarantees.absence,
            tells_duplicates=tells_duplicates,
        ),
        max_in_flight=settings.max_in_flight,
        observe=settings.mode == "observe",
        known_statuses=frozenset(profile.statuses),
        blocked_codes=profile.errors.blocked_codes,
        uncorrectable_codes=profile.errors.uncorrectable_codes,
        balance_codes=profile.errors.balance_codes,
        too_late_codes=profile.errors.too_late_codes,
        **timing,
    )
