"""Telegram's updates as what people said and pressed. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..helpers import BoundedDict
from ..inbound import (
    Attachment,
    Inbound,
    Place,
    Quote,
    Rating,
    Sender,
    Stop,
    Thumb,
    authors_of,
    labelled_forward,
)
from ..thumbs import thumb_of
from . import content
from .methods import Me
from .places import topic_name
from .sdk import types

CUT_LENGTH = 3500
"""A client cuts a long paste at a line break before 4,096 characters, so a text this long may go on."""
BUNDLE_SECS = 2
MAX_BUNDLES = 256


def translate(message: types.Message, place: Place, me: Me) -> Inbound | None:
    """None for system notices, other bots, and commands that are meant for them."""
    sender = _sender(message)
    forwarded = message.forward_origin is not None
    command = None if forwarded else content.command(message)
    if sender is None or message.is_automatic_forward or _is_for_another_bot(command, me):
        return None
    text, mentioned = content.read(message, me)
    own = content.attachment(message)
    if not (text or own or mentioned):
        return None
    files: tuple[Attachment, ...] = (own,) if own else ()
    forwards: tuple[Quote, ...] = ()
    if message.forward_origin:
        # Somebody else's words: they neither address the bot nor give it a command.
        forwards = (_quote_from(message.forward_origin, text, files),)
        text, files, mentioned = "", (), False

    replied = _replied(message)
    to_me = bool(replied and replied.from_user and replied.from_user.id == me.id)
    # In a channel's direct messages, the channel's admins write too.
    topic = message.direct_messages_topic
    is_direct = not place.group or bool(topic and topic.user and str(topic.user.id) == sender.id)
    return Inbound(
        str(message.message_id),
        place,
        sender,
        text,
        addressed=is_direct or mentioned or to_me or command is not None,
        bundled=forwarded or bool(message.media_group_id) or len(message.text or "") >= CUT_LENGTH,
        attachments=files,
        forwards=forwards,
        quote=_quote(message, replied, me),
        parent_chat=str(message.chat.id) if topic else None,
        sent_at=message.date.timestamp(),
    )


def mentions(message: types.Message, me: Me, known: Callable[[str], Sender | None]) -> tuple[Sender, ...]:
    """An @username comes without an id, so it has one only if its owner is `known`."""
    people = []
    for entity in () if message.forward_origin else content.entities(message):
        if entity.type == "text_mention" and entity.user and not entity.user.is_bot:
            people.append(person(entity.user))
        elif entity.type == "mention":
            handle = entity.extract_from(message.text or message.caption or "")
            if handle.lower() != f"@{me.username}".lower():
                people.append(known(handle) or Sender("", handle, handle[1:]))
    return tuple(dict.fromkeys(people))


def ratings(change: types.MessageReactionUpdated) -> list[Rating]:
    """Withdrawals come first. An anonymous admin's thumb is nobody's."""
    if change.user is None:
        return []
    old, new = _thumbs(change.old_reaction), _thumbs(change.new_reaction)
    return [
        Rating(str(change.chat.id), str(change.message_id), person(change.user), thumb, thumb in old)
        for thumb in (*(old - new), *(new - old))
    ]


def _thumbs(reactions: Sequence[types.ReactionTypeUnion]) -> set[Thumb]:
    emoji = (reaction.emoji for reaction in reactions if isinstance(reaction, types.ReactionTypeEmoji))
    return {thumb for thumb in map(thumb_of, emoji) if thumb}


def migration(message: types.Message) -> tuple[str, str] | None:
    """The old and the new id of a group that has become a supergroup. Each of the two gets a notice."""
    if message.migrate_to_chat_id:
        return str(message.chat.id), str(message.migrate_to_chat_id)
    if message.migrate_from_chat_id:
        return str(message.migrate_from_chat_id), str(message.chat.id)
    return None


def stop(event: types.MessageGenerationStopped) -> Stop:
    """The event names no user. Drafts exist only in private chats, where the chat is the user."""
    chat = event.chat
    sender = Sender(str(chat.id), chat.full_name, chat.username)
    return Stop(str(chat.id), sender, topic_name(event.message_thread_id))


def person(user: types.User) -> Sender:
    return Sender(str(user.id), user.full_name, user.username)


class Bundles:
    """Only one part of an album or a cut paste holds the mention, which is meant for all of them."""

    def __init__(self) -> None:
        self._addressed: BoundedDict[tuple[Place, str], tuple[float, bool]] = BoundedDict(MAX_BUNDLES)
        """For each sender in a place: when they last addressed the bot, and whether in a bundle."""
        self._albums: BoundedDict[tuple[Place, str], dict[str, Inbound]] = BoundedDict(MAX_BUNDLES)
        """The parts of each so far, by id."""

    def join(self, batch: Sequence[tuple[types.Message, Inbound]]) -> list[Inbound]:
        """An album may span polls, so parts that came before its mention are given again, as addressed."""
        joined: dict[Inbound, Inbound] = {}
        for message, said in batch:
            for part in self._with_album(self._follow(said, message), message.media_group_id):
                joined[part if part.edited else replace(part, addressed=False)] = part
        return list(joined.values())

    def _with_album(self, said: Inbound, album: str | None) -> list[Inbound]:
        if album is None or said.edited or not said.place.group:
            return [said]
        parts = self._albums.setdefault((said.place, album), {})
        parts[said.id] = said
        if not any(part.addressed for part in parts.values()):
            return [said]
        due = [replace(part, addressed=True) for part in parts.values() if part is said or not part.addressed]
        parts.update((part.id, part) for part in due)
        return due

    def _follow(self, said: Inbound, message: types.Message) -> Inbound:
        if said.edited or not said.place.group:
            return said
        key = (said.place, said.sender.id)
        at = message.date.timestamp()
        before = self._addressed.pop(key, None)
        if before and at - before[0] <= BUNDLE_SECS and (before[1] or said.bundled):
            said = replace(said, addressed=True)
        if said.addressed:
            self._addressed[key] = at, said.bundled
        return said


def _sender(message: types.Message) -> Sender | None:
    if chat := message.sender_chat:
        # An anonymous admin or a channel. `from` is then a stand-in that all of them share, and a chat's
        # username must not admit it as a user. A chat's id is negative, so it is no user's.
        return Sender(str(chat.id), chat.full_name)
    user = message.from_user
    return person(user) if user and not user.is_bot else None


def _is_for_another_bot(command: str | None, me: Me) -> bool:
    bot = (command or "").partition("@")[2]
    return bool(bot) and bot.lower() != (me.username or "").lower()


def _replied(message: types.Message) -> types.Message | None:
    """Every message in a topic is marked as a reply to the topic's opener, unless it is a real reply."""
    replied = message.reply_to_message
    if replied is None or replied.forum_topic_created:
        return None
    return None if message.is_topic_message and replied.message_id == message.message_thread_id else replied


def _quote(message: types.Message, replied: types.Message | None, me: Me) -> Quote | None:
    """Where the sender selected some of the words, only those."""
    text = message.quote.text if message.quote else ""
    if replied:
        author = replied.sender_chat or replied.from_user
        text = text or content.read(replied, me)[0]
        forwards = []
        if replied.forward_origin and not replied.is_automatic_forward:
            forwards = [_quote_from(replied.forward_origin, text)]
            text = labelled_forward(forwards[0].author, text)
        file = content.attachment(replied)
        quote = Quote(author.full_name, text, author_id=str(author.id)) if author else Quote("", text)
        quote = replace(quote, message_id=str(replied.message_id), forwarded_from=authors_of(forwards))
    elif elsewhere := message.external_reply:
        file = content.attachment(elsewhere)
        quote = _quote_from(elsewhere.origin, text)
    else:
        return None
    if file:
        return replace(quote, attachments=(file,))
    return quote if text else None


def _quote_from(origin: types.MessageOriginUnion, text: str, files: tuple[Attachment, ...] = ()) -> Quote:
    author = _origin(origin)
    return Quote(author.name, text, files, author.id)


def _origin(origin: types.MessageOriginUnion) -> Sender:
    match origin:
        case types.MessageOriginUser():
            return person(origin.sender_user)
        case types.MessageOriginHiddenUser():
            return Sender("", origin.sender_user_name)
        case types.MessageOriginChat():
            return Sender(str(origin.sender_chat.id), origin.sender_chat.full_name)
        case _:
            return Sender(str(origin.chat.id), origin.chat.full_name)
