"""What people leave on an operation without changing it, and their reasons for holds."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from console.store.columns import SealedText
from console.store.tables.base import Base


class NoteKind(StrEnum):
    WRITTEN = "written"
    TAKEN = "taken"
    PUT_BACK = "put_back"
    REVEALED = "revealed"


class Note(Base):
    __tablename__ = "notes"

    operation_id: Mapped[str] = mapped_column(ForeignKey("operations.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    kind: Mapped[NoteKind]
    author: Mapped[str]
    text: Mapped[str | None] = mapped_column(SealedText)


class HoldRemark(Base):
    """The reason for a pause or a resume, which outlasts the hold."""

    __tablename__ = "hold_remarks"

    id: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    author: Mapped[str]
    text: Mapped[str] = mapped_column(SealedText)
