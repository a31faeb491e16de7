"""How far the database's history goes, to compare with what is remembered outside it."""

from sqlalchemy.orm import Mapped, mapped_column

from console.store.tables.base import Base


class LastCommit(Base):
    """One process's newest commit. No other process advances its row, so however much is written
    to a restored copy, a commit that the copy lacks stays missing."""

    __tablename__ = "last_commits"

    writer: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(index=True)  # counts the commits of all writers
    epoch: Mapped[int]  # rises with each restore that was dealt with
    identity: Mapped[str]  # of the file or the server that it was made in
    machine: Mapped[str]  # whose witness file remembers it
    at_s: Mapped[int]  # Unix time
    vouches_for: Mapped[str | None]  # a new identity, in which its machine misses nothing
    checkpointed: Mapped[int | None]  # SQLite: a commit that the main file has without its log
