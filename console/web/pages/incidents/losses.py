"""Why a restore's hold began, in plain words."""

from console.domain.text import N_
from console.store.engines import Loss
from console.store.tables.control import Hold
from console.web.formatting import translate

LOSS_WORDS: dict[str, str] = {
    Loss.DECLARED: N_("Somebody ran the command that follows a restore."),
    Loss.BACKUP_FILE: N_("A backup file was put in the database's place."),
    Loss.MIXED_FILE: N_(
        "An older file was copied over the database while its log was still there, so it may be "
        "damaged. Do not resume: ask whoever is on call to restore it properly."
    ),
    Loss.COMMIT_MISSING: N_(
        "Changes that the console had saved are no longer in the database. An older copy was put "
        "back, or a standby that was behind took over."
    ),
    Loss.UNVOUCHED: N_(
        "The database is a copy, or is on another server, and the console could not confirm that "
        "nothing was lost on the way."
    ),
    Loss.EVENT_MISSING: N_(
        "The platform has received an event that is no longer in the database, so the database "
        "has gone back in time."
    ),
}


def why_restored(hold: Hold) -> str:
    return translate(LOSS_WORDS[hold.note or Loss.DECLARED])
