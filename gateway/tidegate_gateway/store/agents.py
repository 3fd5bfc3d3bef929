"""Agents, the invitations to them, and the instances that enrolled."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tidegate.network import is_loopback
from tidegate.schema.errors import Conflict, NotFound, Unauthenticated
from tidegate.schema.names import quoted, unknown
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.keys import hashed
from tidegate_gateway.store.state import revise
from tidegate_gateway.store.tables import agents, hostnames, instances, invitations


@dataclass(frozen=True)
class Instance:
    id: str
    agent: str
    hostnames: list[str]
    url: str | None = None
    last_seen: float | None = None


def _instance(row: sa.Row[*tuple[Any, ...]]) -> Instance:
    return Instance(row.id, row.agent, row.hostnames, row.url, row.last_seen)


def revoked_by_name(db: Db) -> dict[str, bool]:
    return {
        row.name: row.revoked is not None for row in db.execute(sa.select(agents).order_by(agents.c.name))
    }


def unrevoked(db: Db) -> list[str]:
    return [name for name, revoked in revoked_by_name(db).items() if not revoked]


def exists(db: Db, name: str) -> bool:
    return db.scalar(sa.select(agents.c.name).filter_by(name=name)) is not None


def holder_of(db: Db, hostname: str) -> str | None:
    """An open invitation reserves a hostname. Once a certificate names it, it stays its agent's for good:
    a certificate outlives a revocation, and must not pass for a newcomer. Loopback belongs to everyone."""
    if is_loopback(hostname):
        return None
    holder: str | None = db.scalar(sa.select(hostnames.c.agent).filter_by(hostname=hostname))
    invited = db.execute(sa.select(invitations).where(invitations.c.expires > time.time())).all()
    return holder or next((row.agent for row in invited if hostname in row.hostnames), None)


def invite(db: Db, name: str, names: list[str], seconds: float) -> str:
    """Returns the invitation's secret."""
    if not db.execute(sa.update(agents).filter_by(name=name).values(revoked=None)).rowcount:
        db.execute(sa.insert(agents).values(name=name))
    for hostname in names:
        if (holder := holder_of(db, hostname)) not in (None, name):
            raise Conflict(f"the hostname {hostname} belongs to the agent {quoted(str(holder))}")
    secret, now = secrets.token_urlsafe(32), time.time()
    db.execute(sa.delete(invitations).where(invitations.c.expires < now))
    values = {"agent": name, "hostnames": names, "expires": now + seconds}
    db.execute(sa.insert(invitations).values(secret_hash=hashed(secret), **values))
    return secret


def enrol(db: Db, secret: str, replaces: str | None) -> Instance:
    """Uses the invitation up."""
    valid = (invitations.c.secret_hash == hashed(secret)) & (invitations.c.expires > time.time())
    row = db.execute(sa.delete(invitations).where(valid).returning(invitations)).first()
    if row is None:
        raise Unauthenticated(
            "the join token has been used or has expired; `tidegate agent invite` makes another"
        )
    held = set(db.scalars(sa.select(hostnames.c.hostname).filter_by(agent=row.agent)))
    for hostname in row.hostnames:
        if hostname not in held and not is_loopback(hostname):
            db.execute(sa.insert(hostnames).values(hostname=hostname, agent=row.agent))
    db.execute(sa.delete(instances).filter_by(id=replaces, agent=row.agent))
    instance = Instance(secrets.token_hex(8), row.agent, row.hostnames)
    db.execute(sa.insert(instances).values(revision=revise(db), **vars(instance)))
    return instance


def instances_of(db: Db, after_revision: int = 0) -> list[Instance]:
    query = sa.select(instances).where(instances.c.revision > after_revision).order_by(instances.c.id)
    return [_instance(row) for row in db.execute(query)]


def seen(db: Db, instance: str, url: str | None) -> str | None:
    """Gives the hash that `heard` last recorded."""
    update = sa.update(instances).filter_by(id=instance).values(url=url, last_seen=time.time())
    digest: str | None = db.scalar(update.returning(instances.c.heard))
    return digest


def heard(db: Db, instance: str, digest: str) -> None:
    db.execute(sa.update(instances).filter_by(id=instance).values(heard=digest))


def hold_tables(db: Db, agent: str, instance: str, identifiers: list[str]) -> set[str]:
    """Gives those that any instance of its agent holds, online or not."""
    db.execute(sa.update(instances).filter_by(id=instance).values(tables=identifiers))
    held = db.scalars(sa.select(instances.c.tables).filter_by(agent=agent))
    return {identifier for each in held for identifier in each or ()}


def retire(db: Db, name: str, instance: str) -> None:
    """Revokes one instance. The agent's others go on."""
    if not db.execute(sa.delete(instances).filter_by(id=instance, agent=name)).rowcount:
        raise NotFound(
            f"the agent {quoted(name)} has no instance {quoted(instance)}; see `agent list --json`"
        )
    revise(db)


def revoke(db: Db, name: str) -> None:
    """Its services stay deployed, for a machine that joins under the name again."""
    if name not in (names := revoked_by_name(db)):
        raise NotFound(unknown("agent", name, names))
    db.execute(sa.update(agents).filter_by(name=name).values(revoked=time.time()))
    db.execute(sa.delete(invitations).filter_by(agent=name))
    db.execute(sa.delete(instances).filter_by(agent=name))
    revise(db)
