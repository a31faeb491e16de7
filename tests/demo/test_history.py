from collections import Counter

from sqlalchemy import select

from console.demo.history import PAST_S, live_through_history
from console.demo.stage import open_stage
from console.domain.states import State
from console.store.tables.operations import OperationRow


def test_a_few_hundred_operations_cover_every_resting_state_and_agree_with_the_ledgers():
    with open_stage(PAST_S) as stage:
        live_through_history(stage)
        with stage.runtime.store.read() as reading:
            operations = reading.scalars(select(OperationRow)).all()
        states = Counter(operation.state for operation in operations)
        assert states.total() > 200
        assert set(states) == set(State) - {State.SENDING}
        for operation in operations:
            if operation.state is not State.CONFLICT:
                ledger = stage.sandboxes[operation.gateway].ledger
                moved = operation.state in (State.SUCCEEDED, State.RETURNED)
                assert ledger.payments(operation.external_id, operation.kind) == moved
                assert ledger.net(operation.external_id, operation.kind) == abs(operation.net_minor)
        paid = [operation for operation in operations if operation.state is State.SUCCEEDED]
        assert [each.kind for each in paid if each.paid_minor < each.amount_minor] == ["deposit"]
        assert [each.kind for each in paid if each.returned_minor] == ["withdrawal"]
