"""A dry run: the real intake, in transactions that are rolled back."""

import pickle
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from console.domain.actors import By
from console.domain.refusals import Refusal
from console.gateway import Gateway
from console.operations.intake import Submission, Taken, take_in
from console.runtime import Runtime


class _RollBack(Exception):
    pass


class Rehearsal:
    """A batch cannot see the ones before it, so their rows with its ids are played again first."""

    def __init__(self, runtime: Runtime, gateway: Gateway, by: By) -> None:
        self._runtime, self._gateway, self._by = runtime, gateway, by
        self._earlier = sqlite3.connect("")  # a nameless file, so that memory stays flat
        self._earlier.execute("CREATE TABLE taken (external_id TEXT, sealed BLOB)")
        self._earlier.execute("CREATE INDEX by_external_id ON taken (external_id)")

    def take_in(self, submissions: Sequence[Submission]) -> list[Taken | Refusal]:
        earlier = self._recall({submission.payment.external_id for submission in submissions})
        with suppress(_RollBack), self._runtime.store.write() as tx:
            outcomes = take_in(tx, self._runtime, [*earlier, *submissions], self._by)
            raise _RollBack
        outcomes = outcomes[len(earlier) :]
        for submission, outcome in zip(submissions, outcomes, strict=True):
            if isinstance(outcome, Taken) and (outcome.is_new or outcome.is_amended):
                self._remember(submission)
        return outcomes

    def close(self) -> None:
        self._earlier.close()

    def _remember(self, submission: Submission) -> None:
        plain = pickle.dumps(replace(submission, gateway=None))  # type: ignore[arg-type]
        row = submission.payment.external_id, self._runtime.store.keyring.seal(plain)
        self._earlier.execute("INSERT INTO taken VALUES (?, ?)", row)

    def _recall(self, external_ids: set[str]) -> list[Submission]:
        query = "SELECT sealed FROM taken WHERE external_id = ? ORDER BY rowid"
        return [
            replace(pickle.loads(self._runtime.store.keyring.open(sealed)), gateway=self._gateway)
            for external_id in external_ids
            for (sealed,) in self._earlier.execute(query, (external_id,))
        ]
