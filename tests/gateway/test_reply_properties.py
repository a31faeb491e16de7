"""Whatever comes back, the Reply is safe to store and never claims too much."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.domain.replies import Verdict
from console.domain.strict_json import loads
from console.gateway.retry_after import MAX_RETRY_AFTER_S, read_retry_after
from tests.gateway.samples import NOW, WITHDRAWAL, gateway, held

quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)
GATEWAYS = [gateway("dracma"), gateway("token")]
MEMBERS = ["id", "external_id", "status", "amount", "paid_amount", "version", "updated_at"]
MEMBERS += ["end_to_end_id", "decision", "player", "code", "error", "errors", "trace_id"]

texts = st.text(max_size=6) | st.sampled_from(
    ["x" * 300, "a\x00", "\ud800", "a\r\nb", "0001-01-01T00:00:00+09:00", "duplicate_external_id"]
)
leaves = st.none() | st.booleans() | st.sampled_from([-1, 7, 2**63, 0.001, 1e30]) | texts
names = st.sampled_from(["value", "currency", "reasons", "field", "name"])
values = leaves | st.lists(leaves, max_size=2) | st.dictionaries(names, leaves, max_size=2)


def fits(text, length):
    return text is None or (len(text.encode().decode()) <= length and min(text) >= " ")


@quick
@given(
    st.sampled_from(GATEWAYS),
    st.sampled_from([200, 201, 202, 307, 400, 401, 408, 409, 422, 429, 500]),
    st.dictionaries(st.sampled_from(MEMBERS), values, max_size=4),
    st.dictionaries(st.sampled_from(["X-Request-Id", "Dracma-Trace-Id", "Retry-After"]), texts),
)
def test_a_mangled_reply(gateway, status, changes, headers):
    body = json.dumps(held() | changes).encode()
    reply = gateway.read_recorded_reply(WITHDRAWAL, status, headers, body)

    assert fits(reply.cause, 128)
    assert fits(reply.trace_id, 128)
    assert all(fits(value or None, 1024) for value in reply.headers.values())
    if reply.verdict == Verdict.REFUSED:
        assert reply.is_problem
        assert status in (400, 409, 422)
    if status in (307, 408, 500):
        assert reply.doubtful
    for found in reply.objects:
        assert all(fits(text, 128) for text in (found.id, found.external_id, found.end_to_end_id))
        assert fits(found.status, 64)
        numbers = (found.amount_minor, found.paid_amount_minor, found.version)
        assert all(0 <= (number or 0) < 2**63 for number in numbers)
        assert str(loads(found.raw)["id"]) == found.id


@quick
@given(st.sampled_from(GATEWAYS), st.integers(100, 999), st.binary(max_size=30))
def test_noise_is_doubt(gateway, status, body):
    reply = gateway.read_recorded_reply(WITHDRAWAL, status, {}, b"<" + body)
    assert (reply.verdict, reply.doubtful) == (Verdict.INCONCLUSIVE, True)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("7", 7),
        ("0.493", 0.493),
        ("9" * 400, MAX_RETRY_AFTER_S),
        ("Mon, 02 Mar 2026 12:01:30 GMT", 90),
        ("Mon Mar  2 12:01:30 2026", 90),
        ("Fri, 31 Dec 9999 23:59:59 -2359", MAX_RETRY_AFTER_S),
        *((text, None) for text in ("NaN", "inf", "-5", "0", "", "Mon, 02 Mar 2026 11:00:00 GMT")),
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after(text, seconds):
    assert read_retry_after({"retry-after": text}, NOW) == seconds


def test_a_date_is_counted_on_the_gateways_own_clock():
    headers = {"retry-after": "2 Mar 2026 11:00:10 GMT", "date": "2 Mar 2026 11:00:00 GMT"}
    assert read_retry_after(headers, NOW) == 10


@quick
@given(
    st.text(max_size=12)
    | st.floats().map(str)
    | st.builds("{} Mar {} {}:00:00 +{}".format, *[st.integers(0, 10**n) for n in (1, 20, 1, 20)])
)
def test_any_retry_after_is_a_sane_wait_or_none(text):
    wait_s = read_retry_after({"retry-after": text}, NOW)
    assert wait_s is None or 0.1 <= wait_s <= MAX_RETRY_AFTER_S
