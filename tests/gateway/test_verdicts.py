"""One verdict for every row of both gateways' error pages."""

import pytest

from console.domain.replies import Verdict
from console.domain.states import State
from tests.gateway.samples import WITHDRAWAL, answered, gateway, held, look_up

ACK, REFUSED = (Verdict.ACKNOWLEDGED, False), (Verdict.REFUSED, False)
DOUBT, UNAUTHORIZED = (Verdict.INCONCLUSIVE, True), (Verdict.UNAUTHORIZED, False)
LIMITED, REUSED = (Verdict.RATE_LIMITED, False), (Verdict.KEY_REUSED, True)
REPLAYED = {"Idempotent-Replayed": "true"}
both = pytest.mark.parametrize("profile", ["dracma", "token"])

DRACMA = [
    (400, "validation_failed currency_not_enabled method_not_enabled rail_not_enabled", REFUSED),
    (401, "invalid_signature timestamp_out_of_window unknown_key", UNAUTHORIZED),
    (401, "replayed_nonce", (Verdict.UNAUTHORIZED, True)),
    (403, "ip_not_allowed insufficient_scope operation_suspended", UNAUTHORIZED),
    (404, "not_found", REFUSED),
    (408, "never_seen", DOUBT),
    (409, "idempotency_key_reused", REUSED),
    (409, "duplicate_external_id", (Verdict.DUPLICATE, False)),
    (409, "invalid_state_transition", REFUSED),
    (409, "idempotency_in_progress day_open", DOUBT),
    (412, "etag_mismatch", REFUSED),
    (413, "validation_failed", REFUSED),
    (422, "amount_below_minimum amount_above_maximum document_invalid document_mismatch", REFUSED),
    (422, "player_blocked destination_blocked insufficient_operation_balance", REFUSED),
    (422, "velocity_exceeded fx_not_enabled fx_quote_expired fx_quote_mismatch", REFUSED),
    (422, "corridor_not_allowed beneficiary_bank_unreachable recall_window_expired", REFUSED),
    (422, "never_seen", REFUSED),
    (429, "rate_limited never_seen", LIMITED),
    (500, "internal_error never_seen", DOUBT),
    (503, "service_unavailable psp_unavailable outside_operating_hours", DOUBT),
]


def outcome(reply):
    return reply.verdict, reply.doubtful


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [(status, code, expected) for status, codes, expected in DRACMA for code in codes.split()],
)
def test_dracma_codes(status, code, expected):
    reply = answered("dracma", status, {"code": code, "trace_id": "abc"})
    assert outcome(reply) == expected
    assert (reply.cause, reply.trace_id, reply.is_problem) == (code, "abc", True)


@pytest.mark.parametrize(
    ("status", "code", "expected", "cause"),
    [
        (400, None, REFUSED, "declined"),
        (400, "idempotency_key_required", REFUSED, None),
        (400, "idempotency_key_invalid", REFUSED, None),
        (401, None, UNAUTHORIZED, "credentials_rejected"),
        (403, None, UNAUTHORIZED, "credentials_rejected"),
        (404, None, REFUSED, "declined"),
        (409, None, DOUBT, "idempotency_in_progress"),
        (409, "never_seen", DOUBT, None),
        (422, "idempotency_key_reused", REUSED, None),
        (429, None, LIMITED, "rate_limited"),
        (500, "internal_error", DOUBT, None),
        (502, None, DOUBT, "gateway_error"),
    ],
)
def test_token_errors(status, code, expected, cause):
    reply = answered("token", status, {"error": "Texto.", "code": code}, {"X-Request-Id": "r-1"})
    assert (outcome(reply), reply.cause, reply.trace_id) == (expected, cause or code, "r-1")
    assert 1 <= reply.retry_after_s <= 2 if status == 409 else reply.retry_after_s is None


def test_validation_errors_name_their_fields():
    worded = answered("token", 422, {"error": {"amount": ["Too low."], "customer.name": []}})
    assert (outcome(worded), worded.cause) == (REFUSED, "validation_failed")
    assert worded.invalid_fields == ("amount", "customer.name")
    errors = [{"field": "player.email"}, {"field": "#/amount/value"}, {"field": 7}, "x"]
    coded = answered("dracma", 400, {"code": "validation_failed", "errors": errors})
    assert coded.invalid_fields == ("player.email", "amount.value")


def test_only_a_true_retryable_turns_a_4xx_into_doubt():
    assert outcome(answered("dracma", 422, {"code": "new", "retryable": True})) == DOUBT
    assert outcome(answered("dracma", 422, {"code": "new", "retryable": "no"})) == REFUSED


def test_a_replay_keeps_its_verdict_except_that_a_replayed_403_is_a_refusal():
    assert outcome(answered("dracma", 403, {"code": "operation_suspended"}, REPLAYED)) == REFUSED
    reply = answered("dracma", 201, held(), REPLAYED)
    assert (outcome(reply), reply.replayed) == (ACK, True)


def test_a_duplicate_carries_the_existing_object_if_it_can_be_read():
    duplicate = {"code": "duplicate_external_id"}
    assert answered("dracma", 409, duplicate | {"existing": held()}).objects[0].id == "gw_1"
    bare = answered("dracma", 409, duplicate | {"existing": "gw_1"})
    assert (bare.verdict, bare.objects) == (Verdict.DUPLICATE, ())


@both
@pytest.mark.parametrize("status", [200, 302, 400, 401, 403, 422, 429, 502])
@pytest.mark.parametrize("body", [b"<html>No</html>", b"", b'{"code": "x", "err', b'{"code": 4}'])
def test_what_is_not_in_the_gateways_format_is_doubt(profile, status, body):
    reply = answered(profile, status, body)
    assert (outcome(reply), reply.cause, reply.body) == (DOUBT, "unreadable_reply", body)


@both
@pytest.mark.parametrize("status", [200, 307])
def test_an_error_body_under_another_status_is_no_refusal(profile, status):
    assert outcome(answered(profile, status, {"code": "no", "error": "No."})) == DOUBT


def test_a_bare_202_counts_only_where_the_profile_allows_it():
    for body in (b"", {"queued": True}):
        assert outcome(answered("token", 202, body)) == (Verdict.ACCEPTED, False)
        assert outcome(answered("dracma", 202, body)) == DOUBT
    for body in (b"<html>", {"error": "No."}):
        assert outcome(answered("token", 202, body)) == DOUBT
    assert answered("token", 202, build=look_up).verdict == Verdict.INCONCLUSIVE


@both
def test_an_object_is_read_whatever_its_status_or_external_id(profile):
    body = held(profile, status="novo", external_id="another", decision={"reasons": ["risk", 1]})
    (found,) = answered(profile, 201, body).objects
    assert (found.status, found.state, found.external_id) == ("novo", State.PENDING, "another")
    assert (found.amount_minor, found.currency, found.reasons) == (820, "BRL", ("risk",))
    assert gateway(profile).read_object(WITHDRAWAL, found.raw) == found


@pytest.mark.parametrize("paid", [30, {"value": "30.00"}, {"value": 0.5}, {"value": -1}])
def test_an_unreadable_paid_amount_cannot_pass_for_a_match(paid):
    assert answered("dracma", 200, held(paid_amount=paid)).objects[0].amount_minor is None


@pytest.mark.parametrize(
    ("body", "count", "complete"),
    [
        ({"data": [], "next_cursor": None}, 0, True),
        ({"data": [held(player={"name": "a\x00b"})]}, 1, True),
        ({"data": [], "next_cursor": "more"}, 0, False),
        ({"data": [], "next_cursor": {"page": 2}}, 0, False),
        ({"data": [held(), {"id": "gw_2"}]}, 1, False),
    ],
)
def test_a_list_is_complete_only_if_nothing_is_missing(body, count, complete):
    reply = answered("dracma", 200, body, build=look_up)
    assert (reply.verdict, len(reply.objects), reply.complete) == (Verdict.LISTED, count, complete)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, {}),
        (200, {"data": None}),
        (200, b"[]"),
        (200, {"data": [], "error": "Down."}),
        (200, b'{"data": [{}], "data": []}'),
        (500, {"data": []}),
    ],
)
def test_what_only_resembles_an_empty_list_proves_nothing(status, body):
    reply = answered("token", status, body, build=look_up)
    assert (outcome(reply), reply.complete) == ((Verdict.INCONCLUSIVE, False), False)


def test_a_code_unfit_to_store_gives_way_to_ours():
    assert answered("dracma", 422, {"code": "no funds!"}).cause == "declined"


def test_a_recorded_reply_is_judged_alike_and_loses_its_credentials():
    headers = {"DRACMA-TRACE-ID": "t-1", "Set-Cookie": "a=b", "Dracma-Signature": "ab", "X": "\0"}
    reply = gateway().read_recorded_reply(WITHDRAWAL, 503, headers, b'{"code": "down"}')
    assert (outcome(reply), reply.trace_id) == (DOUBT, "t-1")
    assert reply.headers == {"dracma-trace-id": "t-1", "x": "\ufffd"}
