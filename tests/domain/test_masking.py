import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.domain.masking import mask_body, mask_json, mask_text, mask_value

quick = settings(derandomize=True, max_examples=80, deadline=None, database=None)
RANDOM_KEY = "7d9f0335-8dcc-4054-9bf9-0dbd61d36906"


@pytest.mark.parametrize(
    ("personal", "masked"),
    [
        ("123.456.789-09", "***.456.789-**"),
        ("12345678909", "***.456.789-**"),
        ("123.456.789-00", "***.456.789-**"),
        ("1234567890", "***.345.678-**"),
        ("12.345.678-90", "***.345.678-**"),
        ("123456797", "***.234.567-**"),
        ("1234567000195", "**.234.567/****-**"),
        ("1.234.567/0001-95", "**.234.567/****-**"),
        ("11987654321", "(**) *****-4321"),
        ("119.876.543-21", "***.876.543-**"),
        ("52998224725", "***.982.247-**"),
        ("123 456 789 09", "***.456.789-**"),
        ("11.222.333/0001-81", "**.222.333/****-**"),
        ("11222333000181", "**.222.333/****-**"),
        ("12.ABC.345/01DE-35", "**.ABC.345/****-**"),
        ("12ABC34501DE35", "**.ABC.345/****-**"),
        ("cliente@mail.example", "c***@m***"),
        ("cliente%40mail.example", "c***@m***"),
        (r"cliente\u0040mail.example", "c***@m***"),
        ("+5511987654321", "(**) *****-4321"),
        ("+55 (11) 98765-4321", "(**) *****-4321"),
        ("(11) 3456-4321", "(**) *****-4321"),
        ("5511987654321", "(**) *****-4321"),
    ],
)
def test_personal_data_is_masked_inside_a_message(personal, masked):
    assert mask_text(f"Refused for {personal}.") == f"Refused for {masked}."


@pytest.mark.parametrize("text", ["CPF12345678909", r"a\n12345678909", "doc_123.456.789-09x"])
def test_a_cpf_is_masked_when_it_touches_a_word(text):
    assert "***.456.789-**" in mask_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "4bf92f12345678909ce929d0e0e4736a",
        "wdr_0198c5f2-7a31-7c52-9d0e-a12345678909",
        "E12345678202612312317a1234567890",
        "2026-12-31T23:17:40.123456+00:00 1798759060 1798759060123 20261231231740",
        "R$ 123.456.789,10 or 123456789.10 or 12550",
    ],
)
def test_ids_times_and_amounts_are_left_alone(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "number",
    ["48213377001", "4821337700", "482133770", "551134564321", "48213377001234", "1700000000"],
)
def test_a_bare_number_stays_whole_unless_it_is_known_to_be_the_customers(number):
    text = f"Chamado {number}."
    assert mask_text(text) == mask_text(text, ["12345678909"]) == text
    assert number not in mask_text(text, [number])


def test_a_unix_time_that_passes_the_check_digits_by_chance_stays_whole():
    times = " ".join(f"{1798759000 + n} {1798759000000 + n}" for n in range(300))
    assert mask_text(times) == times


@pytest.mark.parametrize("known", ["001.234.567-97", "00123456797", "123456797"])
@pytest.mark.parametrize("written", ["00123456797", "123456797"])
def test_a_known_document_is_masked_alike_with_or_without_its_zeros(known, written):
    assert mask_text(f"wdr_{written}_1", [known]) == "wdr_***.234.567-**_1"
    assert mask_body(b"[%d]" % int(written), [known]) == '[\n  "***.234.567-**"\n]'
    assert mask_value(written) == "***.234.567-**"


def test_a_known_value_is_masked_in_any_punctuation_and_case():
    text = f"{RANDOM_KEY.upper()} and {RANDOM_KEY.replace('-', '')}"
    assert mask_text(text, [RANDOM_KEY]) == "7d9f****6906 and 7d9f****6906"


def test_a_short_value_keeps_nothing():
    assert mask_value("12345") == "***"


def test_json_is_masked_by_name_path_and_pattern():
    body = {
        "amount": {"value": 12345678909},
        "player": {"document": {"type": "cpf", "number": "12-34"}, "account": "998877"},
        "destination": {"pix": {"key_type": "evp", "key": RANDOM_KEY}},
        "error": {"document": ["must have 11 digits"]},
        "12345678909": [12345678909, Decimal("8.20"), json.dumps({"tax_id": "77"})],
    }
    assert mask_json({"existing": body}, paths=["player.account"])["existing"] == {
        "amount": {"value": 12345678909},
        "player": {"document": {"type": "cpf", "number": "***"}, "account": "***"},
        "destination": {"pix": {"key_type": "evp", "key": "7d9f****6906"}},
        "error": {"document": ["must have 11 digits"]},
        "***.456.789-**": ["***.456.789-**", Decimal("8.20"), '{"tax_id": "***"}'],
    }


def test_a_body_keeps_its_numbers():
    assert mask_body(b'{"amount":8.20}') == '{\n  "amount": 8.20\n}'


def test_a_truncated_body_is_masked():
    assert mask_body(b'{"pix_key": "%s", "a' % RANDOM_KEY.encode()).count("7d9f****6906") == 1


@pytest.mark.parametrize(
    "raw",
    [b"[" * 50_000, b"[" * 500 + b"]" * 500, b'["\\ud800"]', b"[1e99999999999999999999]", b"\xff"],
    ids=["unclosed", "deep", "surrogate", "exponent", "not utf-8"],
)
def test_any_body_becomes_text_that_a_page_can_hold(raw):
    assert mask_body(raw).encode()


@quick
@given(st.uuids(), st.sampled_from(["wdr_{}", "{}", "{.hex}", "00-{.hex}-00f067aa0ba902b7-01"]))
def test_no_id_is_mangled(uuid, shape):
    assert mask_text(shape.format(uuid)) == shape.format(uuid)


@quick
@given(st.text(), st.text(), st.from_regex(r"[0-9]{11}", fullmatch=True))
def test_a_known_document_never_survives(before, after, document):
    text = f"{before} {document}{after}"
    assert document not in mask_text(text, [document])
    assert document not in mask_body(json.dumps({text: [text]}).encode(), [document])
