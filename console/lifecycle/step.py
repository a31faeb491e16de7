"""One change in the making: moves, their history, and the events that tell the platform."""

from console.domain.actors import WORKER, By
from console.domain.history import Happening
from console.domain.reserves import LEDGER_CORRECTION, Reserve, entries_for
from console.domain.states import CLOSED, ClosedBy, Origin, State, check_transition
from console.lifecycle.effects import Effect, FeedEvent, HistoryRow, SearchTerm
from console.lifecycle.inputs import Context, OpenRequest
from console.lifecycle.operation import Operation


class Step:
    def __init__(self, operation: Operation, context: Context) -> None:
        self.operation, self.context = operation, context
        self.now, self.rules = context.now, context.rules
        self.effects: list[Effect] = []

    @property
    def open_request(self) -> OpenRequest | None:
        """The context's, for as long as the operation waits for it."""
        operation, request = self.operation, self.context.request
        is_open = request and request.id in (operation.open_approval_id, operation.recording_id)
        return request if is_open else None

    def record(self, happening: Happening, by: By = WORKER, cause: str | None = None) -> None:
        """Add a row to the history, and so outdate every form that is on somebody's screen."""
        operation = self.operation
        operation.version += 1
        self.effects.append(HistoryRow(operation.version, happening, operation.state, cause, by))

    def index(self, text: str) -> None:
        self.effects.append(SearchTerm(text))

    def move(
        self, state: State, cause: str | None, by: By = WORKER, *, closed_by: ClosedBy | None = None
    ) -> None:
        operation, schedule = self.operation, self.operation.schedule
        check_transition(operation.state, state)
        if (state in CLOSED) != (closed_by is not None):
            raise ValueError("a closed state, and no other, must say what it rests on")
        operation.state, operation.cause, operation.closed_by = state, cause, closed_by
        operation.changed_at = self.now
        schedule.send_at = None
        schedule.polls = schedule.failures = 0
        self.record(Happening.MOVED, by, cause)
        self.announce()

    def announce(self) -> None:
        """Tell the platform of the state, and of what it means for the customer's money."""
        operation, money, outcome = self.operation, self.operation.money, self.operation.state
        entries = (
            entries_for(
                operation.kind,
                money.reserve,
                outcome,
                previous=money.last_outcome,
                corrected=money.corrected,
            )
            if outcome in CLOSED and operation.origin is not Origin.WATCHED
            else ()
        )
        if outcome in CLOSED:
            money.last_outcome = outcome
        if entries:
            if money.reserve is Reserve.HELD:
                money.reserve_settled_at, money.reserve_settled_as = self.now, entries[0].reserve
            money.reserve = entries[-1].reserve
            money.corrected |= entries[-1].event == LEDGER_CORRECTION
        self.emit(f"operation.{outcome}")
        for entry in entries:
            self.emit(entry.event, entry.reserve)

    def hold_reserve(self) -> None:
        money = self.operation.money
        money.reserve, money.reserve_held_at = Reserve.HELD, money.reserve_held_at or self.now

    def emit(self, event_type: str, reserve: Reserve | None = None) -> None:
        operation, seen = self.operation, self.operation.seen
        self.effects.append(
            FeedEvent(
                event_type,
                operation.state,
                reserve or operation.money.reserve,
                seen.gateway_status,
                operation.successor_id,
                operation.open_approval_id,
                seen.gateway_object,
                seen.problem,
            )
        )
