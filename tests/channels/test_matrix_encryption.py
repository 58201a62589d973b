"""Encrypted rooms, under a daemon on a simulated homeserver. The people's devices are nio's own."""

import asyncio
import base64
import hmac
import json
import os

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tests.sims.matrix import BOT, PASSWORD
from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB
from tests.sims.server import eventually
from tests.sims.stage import staged
from zeroclaw_channels.matrix import key_store, undecrypted

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


@pytest.fixture
async def stage(tmp_path):
    async with staged(tmp_path, "matrix") as stage:
        stage.chat = stage.platform.room(ALICE, encrypted=True)
        stage.alice = stage.platform.keys.peer(stage.platform.user_id(ALICE))
        yield stage


def last_sealed(matrix):
    return next(
        e["content"] for e in reversed(matrix.log) if (e["sender"], e["type"]) == (BOT, "m.room.encrypted")
    )


def unpadded(data):
    return base64.b64encode(data).decode().rstrip("=")


def set_up_elsewhere(keys):
    """Give the account cross-signing and secret storage as a chat app does. Returns the recovery key."""
    signer, key, iv = Ed25519PrivateKey.generate(), os.urandom(32), bytes(16)
    public = unpadded(signer.public_key().public_bytes_raw())
    keys.cross_signing = {"master_key": {}, "self_signing_key": {"keys": {f"ed25519:{public}": public}}}
    name = "m.cross_signing.self_signing"
    derived = HKDF(SHA256(), 64, bytes(32), name.encode()).derive(key)
    cipher = Cipher(algorithms.AES(derived[:32]), modes.CTR(iv)).encryptor()
    sealed = cipher.update(unpadded(signer.private_bytes_raw()).encode())
    secret = {"iv": iv, "ciphertext": sealed, "mac": hmac.digest(derived[32:], sealed, "sha256")}
    keys.account_data["m.secret_storage.default_key"] = {"key": "k"}
    keys.account_data[name] = {"encrypted": {"k": {part: unpadded(data) for part, data in secret.items()}}}
    number = int.from_bytes(b"\x8b\x01" + key + b"\0")
    digits = "".join(BASE58[number // 58**place % 58] for place in reversed(range(48)))
    return " ".join(digits[start : start + 4] for start in range(0, 48, 4))


async def test_a_conversation_goes_on_across_a_crash_and_the_server_reads_none_of_it(stage):
    matrix = stage.platform
    first = Answer("one secret in two parts", pauses={"two": lambda: matrix.texts(stage.chat)})
    stage.model.will(first, Answer("another secret"))
    await stage.start()
    await stage.ask("a secret question", first.text)
    device = json.dumps(matrix.keys.devices[BOT])
    await stage.crash()
    await stage.say("a secret sent meanwhile")
    await stage.start()
    await stage.sees("another secret")
    assert "a secret sent meanwhile" in stage.model.requests[-1].text
    assert any(call.op == "edit" for call in matrix.calls) and "secret" not in json.dumps(matrix.log)
    assert json.dumps(matrix.keys.devices[BOT]) == device and matrix.keys.is_signed("FIRST")


async def test_a_long_reply_fits_its_events_once_encrypted(stage):
    text = "\n\n".join(["漢字😀 <&> " * 300] * 6)
    stage.model.will(Answer(text))
    await stage.start()
    await stage.say("go")
    await eventually(lambda: stage.platform.text(stage.chat).count("😀") == 1800, "the whole reply")
    assert len(stage.platform.chats[stage.chat]) > 1 and not stage.platform.refusals


async def test_a_new_device_gets_the_key_and_whoever_left_does_not(stage):
    matrix = stage.platform
    bob = matrix.keys.peer(matrix.user_id(BOB))
    matrix.set_member(stage.chat, bob.user_id, "join")
    stage.channel["reply_in_thread"] = False
    stage.model.will(Answer("First."), Answer("Second."), Answer("Third."))
    await stage.start()
    await stage.ask("one", "First.")
    laptop = matrix.keys.peer(stage.alice.user_id, "LAPTOP")
    await stage.ask("two", "Second.")
    assert laptop.decrypt(stage.chat, last_sealed(matrix)) and bob.decrypt(stage.chat, last_sealed(matrix))
    matrix.set_member(stage.chat, bob.user_id, "leave")
    await stage.ask("three", "Third.")
    assert bob.decrypt(stage.chat, last_sealed(matrix)) is None


async def test_a_room_that_switches_encryption_on_gets_no_more_plain_text(stage):
    room = stage.platform.room(ALICE)
    stage.model.will(Answer("In the open."), Answer("Hidden."))
    await stage.start()
    await stage.ask("one", "In the open.", room)
    stage.platform.encrypt(room)
    await stage.ask("two", "Hidden.", room)
    assert "Hidden" not in json.dumps(stage.platform.log)


async def test_a_message_waits_for_its_key_even_across_a_crash(stage):
    await stage.start()
    stage.alice.withheld = []
    await stage.say("early")
    await stage.ask("plain", "ok", stage.platform.room(ALICE))
    await stage.crash()
    await stage.start()
    stage.platform.keys.deliver(stage.alice.user_id, *stage.alice.withheld)
    await stage.sees("ok")
    assert stage.platform.texts(stage.chat) == ["ok"] and "early" in stage.model.requests[-1].text


async def test_a_message_without_its_key_gets_one_notice(stage, monkeypatch):
    monkeypatch.setattr(undecrypted, "PATIENCE_SECS", 0)
    await stage.start()
    stage.alice.withheld = []
    lost = await stage.say("lost")
    await stage.sees("could not decrypt")
    await stage.crash()
    await stage.start()
    stage.alice.withheld = None
    stage.alice.olm.outbound_group_sessions.clear()
    await stage.ask("again", "ok")
    [notice, _] = stage.platform.chats[stage.chat]
    assert notice.reply_to == lost and len(stage.model.requests) == 1


async def test_a_reply_that_outlives_a_reconnection_stays_readable(stage):
    words = " ".join(f"word{n}" for n in range(30))
    reconnected = asyncio.Event()
    stage.model.will(Answer(words, pauses={"word15": reconnected.is_set}), Answer("Afterwards."))
    await stage.start()
    await stage.say("one")
    await stage.sees("word0")
    connection = stage.daemon.bots.connections["matrix.main"]
    old = connection.channel
    stage.channel["user_id"] = BOT
    await stage.reload()
    await eventually(lambda: connection.channel is not old and connection.channel.receiving, "a reconnection")
    reconnected.set()
    await stage.sees(words)
    await stage.ask("two", "Afterwards.")
    assert stage.platform.texts(stage.chat) == [words, "Afterwards."]


async def test_a_job_writes_to_the_room_encrypted(stage):
    stage.risk["auto_approve"] = ["cron_add"]
    stage.model.will(Answer(calls=[("cron_add", {"text": "Stand up!", "after_seconds": 1})]))
    await stage.start()
    await stage.say("remind me")
    await eventually(lambda: "Stand up!" in stage.platform.texts(stage.chat), "the reminder")
    assert "Stand up" not in json.dumps(stage.platform.log)


async def test_one_time_keys_are_replaced(stage):
    await stage.start()
    keys = stage.platform.keys.one_time_keys[BOT, "FIRST"]
    keys.clear()
    await stage.ask("wake up", "ok", stage.platform.room(ALICE))
    assert keys


async def test_a_restored_backup_costs_one_notice_and_then_works_again(stage, monkeypatch):
    monkeypatch.setattr(undecrypted, "PATIENCE_SECS", 0)
    stage.model.will(Answer("Before."), Answer("After."))
    one_time_keys = stage.platform.keys.one_time_keys[BOT, "FIRST"]
    await stage.start()
    storage = stage.store.channel_state("matrix.main")
    backup = await storage.load()
    one_time_keys.clear()
    stage.platform.wake()
    await eventually(lambda: one_time_keys, "keys that the backup lacks")
    await stage.ask("one", "Before.")
    stage.daemon.bots.halt("matrix.main")
    await eventually(lambda: not stage.daemon.bots.has("matrix.main"), "the bot to stop")
    now = await storage.load()
    await storage.save(dict.fromkeys(now) | backup | {"since": now["since"]})
    await stage.stop()
    while len(one_time_keys) > 5:
        one_time_keys.popitem()

    await stage.start()
    stage.alice.olm.outbound_group_sessions.clear()
    await stage.say("two")
    await stage.sees("could not decrypt")
    stage.alice.olm.outbound_group_sessions.clear()
    await stage.ask("three", "After.")
    assert len(stage.platform.chats[stage.chat]) == 3 and len(one_time_keys) > 5


async def test_old_room_keys_are_forgotten(stage, monkeypatch):
    monkeypatch.setattr(key_store, "MAX_ROOM_KEYS", 2)
    stage.model.will(*(Answer(f"Answer {n}.") for n in range(3)))
    await stage.start()
    for n in range(3):
        stage.alice.olm.outbound_group_sessions.clear()
        await stage.ask("question", f"Answer {n}.")
    stored = await stage.store.channel_state("matrix.main").load()
    assert sum(name.startswith("room_key/") for name in stored) == 2


@pytest.mark.parametrize("has_password", [False, True])
async def test_another_programs_device_is_left_alone(stage, capsys, monkeypatch, has_password):
    monkeypatch.setattr(undecrypted, "PATIENCE_SECS", 0)
    keys = stage.platform.keys
    theirs = keys.peer(BOT, "FIRST").olm.account.identity_keys["ed25519"]
    if has_password:
        stage.channel |= {"user_id": BOT, "password": PASSWORD}
    await stage.start()
    await stage.ask("hello", "ok" if has_password else "cannot read encrypted messages")
    assert keys.devices[BOT]["FIRST"]["keys"]["ed25519:FIRST"] == theirs
    assert ("Set `user_id` and `password`" in capsys.readouterr().err) is not has_password


@pytest.mark.parametrize("given", ["right", "wrong", "none"])
async def test_an_account_with_cross_signing_needs_its_recovery_key(stage, capsys, given):
    keys = stage.platform.keys
    wrong = set_up_elsewhere(keys)
    stage.channel["recovery_key"] = {"right": set_up_elsewhere(keys), "wrong": wrong, "none": ""}[given]
    await stage.start()
    assert keys.is_signed("FIRST") is (given == "right")
    assert ("`recovery_key`" in capsys.readouterr().err) is (given != "right")
