from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from console.domain.refusals import Refused
from console.operations import actions, pauses
from console.sandbox import faults
from console.store.tables.audit import AuditEntry
from console.store.tables.history import Change
from console.store.tables.operations import OperationRow
from tests.support.steps import call, claim_one, commit, refusal_of

pytestmark = pytest.mark.usefixtures("both_engines")


def test_after_a_restart_it_sends_the_same_key_and_bytes_newly_signed(world):
    operation = world.unknown()
    world.restart()
    world.act("retry", operation)
    world.work()
    first, *_, last = world.sends(operation)
    assert (last.key, last.body) == (first.key, first.body)
    for header in ("dracma-nonce", "dracma-timestamp", "dracma-signature"):
        assert last.headers[header] != first.headers[header]
    assert [attempt.purpose for attempt in world.attempts(operation)][-2:] == ["lookup", "send"]
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


@pytest.mark.usefixtures("both_profiles")
def test_what_the_look_up_finds_is_not_sent(world):
    operation = world.hand_over(paid=True)
    world.act("retry", operation)
    world.work()
    assert (world.get(operation).state, len(world.sends(operation))) == ("succeeded", 1)


@pytest.mark.usefixtures("both_profiles")
def test_where_the_look_up_misses_a_payment_the_key_prevents_a_second(world):
    world.sandbox.settings.lookup_filter = "empty"
    operation = world.hand_over(paid=True)
    world.clock.advance(world.rules.lookup_lag_s)
    world.act("retry", operation)
    world.work()
    assert (world.get(operation).state, len(world.sends(operation))) == ("succeeded", 2)
    assert world.payments(operation) == 1


def test_a_hand_over_is_never_sent_by_itself_and_a_retry_is_one_attempt(world):
    operation = world.hand_over()
    world.pass_time(3600)
    assert world.sends(operation) == []
    world.sandbox.fail("server_error", times=None)
    world.act("retry", operation)
    world.pass_time(3600)
    assert (world.get(operation).state, len(world.sends(operation))) == ("unknown", 1)


def test_it_waits_for_the_gateways_retry_after(make_world):
    world = make_world(gateway={"max_attempts": 1})
    world.sandbox.fail(faults.unavailable("600"))
    operation = world.paid()
    world.act("retry", operation)
    world.pass_time(599)
    assert len(world.sends(operation)) == 1
    world.pass_time(2)
    assert world.payments(operation) == 1


def test_several_people_at_once_cause_one_retry(world):
    operation = world.hand_over()

    def press(actor):
        try:
            actions.retry(world.runtime, actor, operation.id, version=operation.version, reason="")
        except Refused:
            return False
        return True

    with ThreadPoolExecutor(3) as people:
        assert sum(people.map(press, world.team() * 2)) == 1
    world.work()
    assert len(world.sends(operation)) == 1


def test_a_form_drawn_before_a_change_is_refused(world):
    operation = world.hand_over()
    world.sandbox.fail("server_error")
    world.act("retry", operation)
    world.work()
    assert refusal_of(world.act, "retry", operation, version=operation.version).code == "stale"


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_a_role_without_a_say_is_refused_and_the_attempt_is_audited(world, role):
    operation = world.hand_over()
    assert refusal_of(world.act, "retry", operation, world.person(role)).of_role
    (entry,) = world.rows(select(AuditEntry))
    assert (entry.action, entry.subject_id, entry.refusal) == ("retry", operation.id, "role")
    assert world.get(operation).version == operation.version


def test_it_is_refused_outside_unknown_and_while_a_cancel_is_open(world):
    cancelling = world.hand_over()
    world.act("cancel", cancelling)
    cases = (world.paid(), world.under_review(), world.refused(), cancelling, world.submit())
    codes = [refusal_of(world.act, "retry", operation).code for operation in cases]
    assert codes == ["closed", "acknowledged", "closed", "cancel_open", "sending"]


def test_a_random_pix_key_typed_into_the_reason_is_masked_in_the_audit_and_the_history(world):
    operation, pix_key = world.hand_over(), "6f1c2d3e-4b5a-4c6d-8e7f-90a1b2c3d4e5"
    with world.store.write() as tx:
        tx.get_one(OperationRow, operation.id).destination = pix_key
    world.act("retry", operation, reason=f"The customer confirms {pix_key}")
    kept = str(world.rows(select(AuditEntry.details)))
    assert "The customer confirms" in kept
    assert pix_key not in kept
    assert f"The customer confirms {pix_key}" in world.rows(select(Change.remark))


def test_it_is_refused_once_a_token_as_long_lived_as_granted_could_outlast_the_key(make_world):
    world = make_world("token")
    world.sandbox.settings.token_life_s = 12 * 3600
    operation = world.unknown()
    world.clock.advance(12 * 3600)
    assert refusal_of(world.act, "retry", operation).code == "key_expired"


def test_look_ups_go_on_while_its_send_is_held(world):
    operation = world.hand_over()
    pauses.pause(world.runtime, world.person("support"), "main", "", reason="Maintenance")
    world.act("retry", operation)
    world.sandbox.plant("withdrawal", operation.external_id)
    world.pass_time(60)
    assert world.get(operation).state == "succeeded"


def test_a_slow_look_up_still_clears_the_send(make_world):
    world = make_world(gateway={"timeout_s": 90})
    operation = world.hand_over()
    world.act("retry", operation)
    slow = call(world, claim_one(world))
    world.clock.advance(80)
    commit(world, slow)
    assert claim_one(world).task == "send"
