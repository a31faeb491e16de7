import json

import pytest

from console.domain.text import InvalidInput
from console.reports.search import MAX_IDS, search
from tests.support.pages import plan_of, statements
from tests.support.world import CPF

ABSENT = "ab12" * 8


def find(world, text):
    with world.store.read() as reading:
        return search(reading, text)


def place(world, text):
    only = find(world, text).only
    return only and (only.operation_id, only.attempt)


@pytest.mark.usefixtures("both_engines")
def test_every_id_and_personal_value_finds_the_operation(world):
    world.paid(cpf="11144477735")
    paid = world.paid(customer="u-1001")
    for text in (
        paid.id,
        f"https://payops.example/operations/{paid.id}?page=2",
        paid.external_id.upper(),
        paid.gateway_id,
        paid.end_to_end_id,
        "u-1001",
        CPF,
        "123.456.789-09",
        "meu CPF é 123.456.789-09, cadê o saque?",
    ):
        assert place(world, text) == (paid.id, None), text


def test_a_trace_id_inside_anything_leads_to_its_attempt_whatever_else_is_there(world):
    other, unknown = world.paid(), world.unknown()
    attempt = world.attempts(unknown, "send")[2]
    trace = attempt.trace_id
    for text in (
        trace.upper(),
        f"00-{trace}-00f067aa0ba902b7-01",
        json.dumps(json.loads(attempt.reply_body), indent=2),
        f"2026-03-02T12:00:00Z {trace}",
        f"WARN id={other.external_id} cpf={CPF} nonce={ABSENT} trace_id={trace} status=500",
        f"trace_id={ABSENT} gateway_trace_id={trace} gave up",
    ):
        assert place(world, text) == (unknown.id, attempt.number), text


def test_a_controls_trace_id_belongs_to_the_operation_that_made_it(world):
    world.paid()
    doubted = world.hand_over()
    world.act_and_approve("cancel", doubted)
    world.pass_time(world.rules.quiet_period_s + 1)
    control = world.attempts(doubted, "control")[0]
    assert place(world, control.trace_id) == (doubted.id, control.number)


@pytest.mark.parametrize("layout", ["{}\n", "{}, ", '"{}";', "error trace_id={} status=500 "])
def test_many_ids_are_each_found_or_reported(world, layout):
    first, second = world.paid(), world.paid()
    absent = [f"{number:032x}" for number in range(300)]
    found = find(world, "".join(map(layout.format, [first.trace_id, *absent, second.trace_id])))
    assert [hit.operation_id for hit in found.hits] == [first.id, second.id]
    assert (found.missing, found.is_partial) == (absent, False)


def test_one_found_among_several_is_still_a_table(world):
    found = find(world, f"trace_id\n{world.paid().trace_id}\n{ABSENT}")
    assert (len(found.hits), found.missing, found.only) == (1, [ABSENT], None)


def test_a_customers_operations_come_newest_first_with_the_document_masked(world):
    first = world.paid()
    world.clock.advance(1)
    second = world.paid()
    assert find(world, CPF).hits == [(("***.456.789-**"), op.id, None) for op in (second, first)]


@pytest.mark.usefixtures("both_engines")
def test_odd_text_finds_nothing_and_too_much_is_refused(world):
    world.paid()
    for text in ("\x00", "%", "' OR 1=1 --", "\ud800", "a" * 60_000, "op_" + ABSENT):
        assert find(world, text).hits == []
    for text in ("a" * 70_000, " ".join(f"{number:032x}" for number in range(MAX_IDS + 1))):
        with pytest.raises(InvalidInput, match="at most"):
            find(world, text)


def test_a_trace_id_is_one_index_look_up_and_a_document_two(world):
    paid = world.paid()
    for text, count in ((paid.trace_id, 1), (CPF, 2)):
        with statements(world) as made:
            find(world, text)
        assert len(made) == count
        assert all("SEARCH terms USING PRIMARY KEY" in plan_of(world, one) for one in made)
