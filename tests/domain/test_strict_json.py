from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.domain.strict_json import dumps, loads
from console.domain.text import InvalidInput

quick = settings(max_examples=100, derandomize=True, database=None, deadline=None)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=8)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | texts
    | st.decimals(-(10**9), 10**9, places=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=10,
)  # fmt: skip


def test_numbers_come_back_as_they_were_written():
    body = '{"a":8.20,"b":19.99,"c":[1,null,true],"d":"João"}'.encode()
    assert loads(body)["a"] == Decimal("8.20")
    assert dumps(loads(body)) == body


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"a": "\xe9"}', "UTF-8"),
        ('{"a": 1}'.encode("utf-16"), "UTF-8"),
        (b'{"a": {"b": 1, "b": 2}}', "duplicate key 'b'"),
        (b'{"a": 1, "\\u0061": 2}', "duplicate key 'a'"),
        (b"[NaN]", "NaN"),
        (b"[-Infinity]", "Infinity"),
        (b"[" * 33 + b"]" * 33, "nested"),
        (b"[" * 60_000, "nested"),
        (b"1e999999999999999999999", "too large"),
        (b"1E-9999", "too large"),
        (b"9" * 5000, "too large"),
        (b'"\\ud800"', "surrogate"),
        (b'{"\\u0000": 1}', "NUL"),
        (b"{} {}", "not valid JSON"),
        (b"", "not valid JSON"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_fault_is_named(data, cause):
    with pytest.raises(InvalidInput, match=cause) as caught:
        loads(data, field="file")
    assert caught.value.field == "file"


def test_the_deepest_nesting_and_a_surrogate_pair_are_fine():
    deepest = b"[" * 32 + b'"\\ud83d\\ude00"' + b"]" * 32
    assert dumps(loads(deepest)) == b"[" * 32 + '"😀"'.encode() + b"]" * 32


def test_text_can_be_mended_instead():
    assert loads(b'["a\\u0000\\udc00"]', mend_text=True) == ["a\ufffd\ufffd"]


@quick
@given(documents)
def test_what_is_written_reads_back_equal(document):
    assert loads(dumps(document)) == document


@quick
@given(st.binary(max_size=20) | st.text('[]{}",:\\u0d8e-1.', max_size=20).map(str.encode))
def test_any_bytes_are_refused_or_survive_a_round_trip(data):
    try:
        value = loads(data)
    except InvalidInput:
        return
    assert loads(dumps(value)) == value
