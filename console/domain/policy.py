"""How many people must approve."""

from dataclasses import asdict, dataclass

from console.domain.actors import Actor, Role
from console.domain.states import Action, Kind


@dataclass(frozen=True, slots=True)
class Policy:
    cancel_withdrawal: int
    reissue: int
    record_outcome: int
    large_amount_minor: int
    large_amount_extra: int
    roles: frozenset[Role]
    expires_after_s: float

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"roles": sorted(self.roles)}

    def is_approver(self, actor: Actor) -> bool:
        return bool(actor.roles & self.roles)

    def is_large(self, amount_minor: int) -> bool:
        return amount_minor >= self.large_amount_minor

    def approvals_for(self, action: Action, kind: Kind, amount_minor: int) -> int:
        if action is Action.CANCEL and kind is Kind.WITHDRAWAL:
            needed = self.cancel_withdrawal
        elif action is Action.REISSUE:
            needed = self.reissue
        elif action is Action.RECORD_OUTCOME:
            needed = max(1, self.record_outcome)
        else:
            return 0
        return needed + (self.large_amount_extra if self.is_large(amount_minor) else 0)
