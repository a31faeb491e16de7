"""A worker's steps one at a time, for tests that stop it halfway."""

import pytest
from sqlalchemy import select

from console.access.review import current_access
from console.domain.refusals import Refused
from console.operations import pauses
from console.store.tables.control import Hold
from console.tracking.calls import perform
from console.tracking.turns import Turn, take_turn


def claim_one(world):
    (claim,) = take_turn(world.store, world.gateway, Turn(slots=1))
    return claim


def call(world, claim):
    return world.wait_for(perform(world.client, claim))


def commit(world, result):
    take_turn(world.store, world.gateway, Turn([result]))


def refusal_of(act, *arguments, **options):
    with pytest.raises(Refused) as caught:
        act(*arguments, **options)
    return caught.value.refusal


def resume_after_restore(world, name="finance1"):
    actor = world.person(name)
    (hold,) = world.rows(select(Hold))
    with world.store.read() as reading:
        access = current_access(reading).digest
    pauses.resume(world.runtime, actor, hold.id, reason="Checked.", access=access)


def wait_out_quiet_period(world):
    world.pass_time(world.rules.quiet_period_s + 1)
