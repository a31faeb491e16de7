"""How many people must approve."""

from dataclasses import asdict, dataclass

from console.domain.actors import Actor, Role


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
