"""The codes that show two accounts to be one person's. Each works once, and is stored only as a digest."""

import secrets
from dataclasses import dataclass

from sqlalchemy import Connection

from ...core.ids import PersonId
from ...core.text import digest
from ...store.codec import TEXT
from ...store.database import Repository, reading, transaction
from ...store.schema.links import link_codes

LIFE_SECS = 600


@dataclass(frozen=True, slots=True)
class Offer:
    """Whose code it is."""

    person: PersonId
    name: str


def new_code() -> str:
    """Too many to guess within their life."""
    return (
        f"{secrets.randbelow(10**4):04d}-{secrets.token_hex(2)}-{secrets.token_hex(2)}-{secrets.token_hex(2)}"
    )


class Codes(Repository):
    """Each person's latest code."""

    @transaction
    def offer(self, db: Connection, offer: Offer, code: str, now: float) -> None:
        row = {
            "name": TEXT.dump(offer.name),
            "digest": _digest(code),
            "claimant": None,
            "expires_at": now + LIFE_SECS,
        }
        db.execute(self._database.upsert(link_codes, *row), row | {"person": offer.person})

    @transaction
    def claim(self, db: Connection, code: str, claimant: PersonId, now: float) -> Offer | None:
        """From then on it works for nobody else."""
        is_free = link_codes.c.claimant.is_(None) | (link_codes.c.claimant == claimant)
        is_live = (link_codes.c.digest == _digest(code)) & (link_codes.c.expires_at > now)
        claiming = link_codes.update().where(is_live, is_free, link_codes.c.person != claimant)
        row = db.execute(claiming.values(claimant=claimant).returning(link_codes)).first()
        return Offer(row.person, TEXT.load(row.name)) if row else None

    @reading
    def is_claimed(self, db: Connection, person: PersonId, claimant: PersonId, now: float) -> bool:
        """Whether `claimant` has claimed this person's code. Linking them uses it up."""
        claimed = link_codes.select().filter_by(person=person, claimant=claimant)
        return db.execute(claimed.where(link_codes.c.expires_at > now)).first() is not None

    @transaction
    def prune(self, db: Connection, now: float) -> None:
        db.execute(link_codes.delete().where(link_codes.c.expires_at < now))


def delete_codes_of(db: Connection, person: PersonId) -> None:
    db.execute(link_codes.delete().where((link_codes.c.person == person) | (link_codes.c.claimant == person)))


def _digest(code: str) -> str:
    return digest(code.strip().lower())
