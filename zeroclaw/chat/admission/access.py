"""Who is let in, and in which role. Pure: whatever depends on the time takes it as an argument."""

import math
import secrets
from collections.abc import Iterable

from zeroclaw_channels import Place, Sender
from zeroclaw_channels.helpers import backoff
from zeroclaw_config.plan import BotPlan, ChatPlan

from ...core.caller import Caller, Role
from ...core.ids import PersonId
from ...core.request import Trigger, TurnRequest

GUESSES_PER_LOCK = 5
FIRST_LOCK_SECS = 300


class AccessList:
    """One bot's users: those whom its config lists, and those who were let in from a chat."""

    def __init__(self, plan: BotPlan) -> None:
        self.plan = plan
        self.bound: set[str] = set()
        """Users who got in with /bind, or by an owner's button."""
        self.invited: set[str] = set()
        """Those of `bound` whom an owner let in. None of them is taken for an owner."""
        self.in_groups: set[str] = set()
        """Users whom the platform last reported in one of `allowed_groups`."""
        self.banned: set[str] = set()
        self.tied: dict[str, str] = {}
        """The id that each listed username was first seen with. A username can change hands, an id cannot."""
        self.implied_owner: str | None = None
        """Whom the bot first took for its owner, because the config named none."""

    @property
    def plan(self) -> BotPlan:
        return self._plan

    @plan.setter
    def plan(self, plan: BotPlan) -> None:
        """A role is asked for several times in each turn, so that must not go through a company's list."""
        self._plan = plan
        self._named_owners = [user for user in plan.named if user.lower() in plan.owners]
        self._positions = {user.lower(): at for at, user in reversed(list(enumerate(plan.named)))}

    @property
    def admits_nobody(self) -> bool:
        return not (self.plan.admitted or self.bound)

    @property
    def owners(self) -> list[str]:
        """Ids or usernames: those in `owners`, else whoever sent /bind or was first named in the list."""
        if self._named_owners:
            return self._named_owners
        bound = sorted(user for user in self.bound - self.invited if user.lower() not in self.plan.ignored)
        if not self.implied_owner:
            return [*bound, *self.plan.named[:1]][:1]
        id = self._id_of(self.implied_owner).lower()
        names = {id, *(name for name, tied in self.tied.items() if tied.lower() == id)}
        positions = sorted(self._positions[name] for name in names if name in self._positions)
        candidates = (*bound, *(self.plan.named[at] for at in positions))
        return [user for user in candidates if self._id_of(user).lower() == id][:1]

    @property
    def owner_ids(self) -> list[str]:
        return self.ids_of(self.owners)

    def ids_of(self, users: Iterable[str]) -> list[str]:
        """A username that has not been seen yet stays as it is."""
        return list(dict.fromkeys(map(self._id_of, users)))

    def untied_username(self, sender: Sender) -> str | None:
        """The sender's username, if the config lists it and it has never been seen before."""
        username = (sender.username or "").lower()
        is_listed = username in self.plan.admitted or username in self.plan.ignored
        return username if is_listed and username not in self.tied else None

    def chat(self, place: Place, parent: str | None) -> ChatPlan:
        return self.plan.chat(place.chat, place.thread, parent)

    def person(self, sender: Sender) -> PersonId:
        return PersonId.of(self.plan.platform, sender.id)

    def caller(self, request: TurnRequest) -> Caller:
        return Caller(
            id=self.person(request.principal),
            role=self.role_for(request),
            excluded=self.plan.settings.excluded_tools,
            name=request.principal.name,
            username=request.principal.username,
            bot=self.plan.name,
            place=request.place,
            parent_chat=request.parent_chat,
            is_public_thread=request.origin.is_public_thread,
            opens_thread=request.opens_thread,
            by_operator=request.is_operators,
            zone=request.zone,
            allowed_tools=request.options.allowed_tools,
            instructions=self.chat(request.place, request.parent_chat).instructions,
            trigger=request.origin.source if isinstance(request.origin, Trigger) else None,
        )

    def role(self, sender: Sender) -> Role:
        if self.is_ignored(sender):
            return Role.STRANGER
        if self.is_listed(sender):
            names = self._names_of(sender)
            is_owner = any(owner.lower() in names for owner in self.owners)
            return Role.OWNER if is_owner else Role.MEMBER
        if sender.id in self.in_groups:
            return Role.MEMBER
        return Role.GUEST if "*" in self.plan.admitted else Role.STRANGER

    def role_for(self, request: TurnRequest) -> Role:
        return Role.OWNER if request.is_operators else self.role(request.principal)

    def is_ignored(self, sender: Sender) -> bool:
        names = {*self._names_of(sender), (sender.username or "").lower()}
        return sender.id in self.banned or not self.plan.ignored.isdisjoint(names)

    def is_listed(self, sender: Sender) -> bool:
        """Whether the config, /bind or an owner has let them in by name."""
        return sender.id in self.bound or not self.plan.admitted.isdisjoint(self._names_of(sender))

    def admits(self, sender: Sender) -> bool:
        return self.role(sender) >= Role.GUEST

    def is_named_user(self, sender: Sender) -> bool:
        return self.role(sender) >= Role.MEMBER

    def _id_of(self, user: str) -> str:
        return self.tied.get(user.lower(), user)

    def _names_of(self, sender: Sender) -> set[str]:
        names = {sender.id.lower(), *(name for name, id in self.tied.items() if id == sender.id)}
        if username := self.untied_username(sender):
            names.add(username)
        return names


class Pairing:
    """The one-time code that admits a bot's first user. Wrong guesses lock it, for longer each time."""

    def __init__(self) -> None:
        self.code = f"{secrets.randbelow(10**6):06d}"
        self._wrong = 0
        self._locked_until = -math.inf

    def locked(self, now: float) -> bool:
        return now < self._locked_until

    def guess(self, code: str, now: float) -> bool:
        if self.locked(now):
            return False
        if secrets.compare_digest(code.encode(errors="replace"), self.code.encode()):
            return True
        self._wrong += 1
        locks, rest = divmod(self._wrong, GUESSES_PER_LOCK)
        if not rest:
            self._locked_until = now + backoff(locks, FIRST_LOCK_SECS, math.inf)
        return False
