"""People and their roles."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from console.domain.actors import Role
from console.store.columns import SealedText
from console.store.tables.base import Base


class Person(Base):
    __tablename__ = "people"

    id: Mapped[str] = mapped_column(primary_key=True)
    email: Mapped[str] = mapped_column(unique=True)  # lower case
    password_hash: Mapped[str | None]
    created_at: Mapped[datetime]
    disabled_at: Mapped[datetime | None]

    # The admin who was shown a password of theirs. It outlasts a change of password, which that
    # admin could have made.
    issued_by: Mapped[str | None]
    password_is_temporary: Mapped[bool | None]
    collector_id: Mapped[str | None]  # the admin who is yet to be shown an approved password
    totp_secret: Mapped[str | None] = mapped_column(SealedText)
    totp_step: Mapped[int | None]  # of the last code used; set exactly when there is a secret
    sso_subject: Mapped[str | None] = mapped_column(index=True, unique=True)  # "issuer sub"


class Grant(Base):
    __tablename__ = "grants"

    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True)
    role: Mapped[Role] = mapped_column(primary_key=True)
    granted_at: Mapped[datetime]
