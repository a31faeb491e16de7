import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.domain.mentions import mentions_in
from console.domain.search_terms import normalize

quick = settings(derandomize=True, max_examples=80, deadline=None, database=None)
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
EXTERNAL_ID = "wdr_0198c5f2-7a31-7c52-9d0e-3f6b1a2c4d5e"


def candidates(pasted):
    return [mention.term for mention in mentions_in(pasted)]


@pytest.mark.parametrize(
    "spellings",
    [
        ("12345678909", "123.456.789-09", " 123 456 789 09\u200b"),
        ("12abc34501de35", "12.ABC.345/01DE-35"),
        ("11987654321", "+5511987654321", "(11) 98765-4321", "+55 11 98765-4321"),
        ("55987654321", "+55 55 98765-4321"),
        (TRACE, TRACE.upper(), "4bf92f35-77b3-4da6-a3ce-929d0e0e4736"),
        ("u-1001", "U-1001"),
    ],
)
def test_every_spelling_is_one_term(spellings):
    assert {normalize(spelling) for spelling in spellings} == {spellings[0]}


@pytest.mark.parametrize(
    ("pasted", "term"),
    [
        (f"00-{TRACE}-00f067aa0ba902b7-01", TRACE),
        (f"ERROR 12:00:01 trace_id={TRACE.upper()}, retrying", TRACE),
        (f"GET https://gateway.example/v1/withdrawals?external_id={EXTERNAL_ID}&a=1", EXTERNAL_ID),
        (f"see “{EXTERNAL_ID}”.", EXTERNAL_ID),
        (f"cnl_{EXTERNAL_ID}", EXTERNAL_ID),
        ("key:order:2026:77 failed", "order:2026:77"),
        ("o CPF é 123.456.789-09, obrigado", "12345678909"),
        ("CNPJ 12.ABC.345/01DE-35.", "12abc34501de35"),
        ("ligue (11) 98765-4321!", "11987654321"),
        ("?key=Cliente%40mail.example", "cliente@mail.example"),
        ("player=u-1001;", "u-1001"),
        ("42", "42"),
    ],
)
def test_a_term_is_found_inside_what_is_pasted(pasted, term):
    assert term in candidates(pasted)


@pytest.mark.parametrize(
    "unit", ["\x1b]8", "a:", "a ", "1.", "\\", "[1", "a-\n", "_", "&", "\ufdfa"]
)
def test_the_longest_text_is_read_whatever_it_repeats(unit):
    assert TRACE in candidates(f"{unit * (65_000 // len(unit))} {TRACE}")


@quick
@given(st.text(), st.text(), st.uuids())
def test_a_trace_id_is_found_among_any_text(before, after, uuid):
    assert uuid.hex in candidates(f"{before} {uuid} {after}")


@quick
@given(st.text(st.characters() | st.sampled_from("\x00\ud800%0")))
def test_every_candidate_is_normal_and_storable(pasted):
    for term in candidates(pasted):
        assert normalize(term) == term
        assert b"\x00" not in term.encode()
