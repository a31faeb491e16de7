"""A copy of the database is put back, and nobody tells the console."""

from sqlalchemy import select

from console.domain.states import CancelState
from console.store.tables.operations import OperationRow


class Restores:
    def __init__(self, world):
        self._world, self._random = world, world.random_for("restores")
        self.count = self.copies = 0
        self.is_platform_ready = True  # until then, finance does not resume

    def start(self):
        world, random = self._world, self._random
        shares = [random.uniform(0.4, 0.75)]
        if random.random() < 0.25:
            shares.append(random.uniform(0.05, 0.2))
        for share in shares:
            world.during_storm(share * world.plan.storm_s, self._back_up)

    def _back_up(self):
        world = self._world
        if not world.conditions.is_account_settled:
            world.during_storm(600, self._back_up)
            return
        world.say("database", "backed up")
        self.copies += 1
        backup = (world.store.copy(), list(world.operators.team))
        world.operators.after_backup()
        longest_s = self._random.choice([600, 3600, 3600])
        world.during_storm(self._random.uniform(0.3, 1) * longest_s, self._restore, *backup)

    def _restore(self, copy, team):
        world = self._world
        is_restart = (world.plan.seed // 2 + self.count) % 2 == 0
        world.platform.follow_feed()
        self.count, self.copies = self.count + 1, self.copies - 1
        self.is_platform_ready = False
        world.strike(f"restore_{'and_restart' if is_restart else 'under_workers'}", "database")
        world.store.put_back(copy, is_restart=is_restart)
        if is_restart:
            for worker in world.workers:
                worker.restart()
        with world.store.engine.connect() as connection:
            rows = connection.execute(select(OperationRow.id, OperationRow.cancel)).all()
        world.record.restored({id_ for id_, cancel in rows if cancel is CancelState.APPROVED})
        world.truth.shown_paid.clear()
        world.operators.team = team
        world.platform.read_feed_again()
        world.agenda.after(self._random.uniform(0, 200), self._recover, self.count)

    def _recover(self, count):
        world = self._world
        if count != self.count:
            return
        if not world.platform.hand_over_forgotten():
            world.agenda.after(1, self._recover, count)
            return
        self.is_platform_ready = True
        world.conditions.show_stall()
        world.platform.confirm_reserves()
        world.operators.after_restore()
