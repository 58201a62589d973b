"""Kills the daemon at random moments under load, then accounts for every message, word and tool run."""

import asyncio
import contextlib
import itertools
import random
import signal
import time

from .rig import SET_ASIDE, WORD, audit, rigged

ROOMS, PATIENCE_SECS = 12, 120
MAX_WRITES = 200
"""A daemon's life is counted in sends and edits, so that a slow machine meets the same test."""
IN_FLIGHT_SECS = 1
"""A send can reach its simulator this long after the kill."""
STORING_SECS = 0.5


def owed(room):
    return sum(not room.shows(q) for q in room.questions[-6:]) - room.sim.text(room.chat).count(SET_ASIDE)


async def talk(rig, room, chance):
    """Keeps up to two questions open, whether the daemon is up or not."""
    while True:
        await asyncio.sleep(chance.uniform(0.1, 1.5))
        if owed(room) < 2:
            length = (
                700 if chance.random() < 0.1 else chance.randint(5, 50)
            )  # 700 words need several messages
            task = chance.choice(["foreground", "background"]) if chance.random() < 0.2 else None
            await rig.ask(
                room, length, uses_tool=chance.random() < 0.3, task=task, words_per_sec=max(40, length / 1.5)
            )


async def settle(rig):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECS):
            while any(len(audit(r)[0]) > r.sim.text(r.chat).count(SET_ASIDE) for r in rig.rooms):
                await asyncio.sleep(0.5)


async def run(home, seed, kills):
    chance, killed_at, mid_reply = random.Random(seed), [], 0
    async with rigged(home, latency=0.03, speed=20) as rig:
        rig.open_rooms(ROOMS)
        await rig.launch()
        await rig.connected()
        for room in rig.rooms:  # a catch-up searches only the chats that the bot has heard from
            await rig.ask(room, 3)
        await settle(rig)
        talkers = [asyncio.create_task(talk(rig, room, random.Random(chance.random()))) for room in rig.rooms]
        for kill in range(kills):
            if kill and chance.random() < 0.1:
                await asyncio.sleep(chance.uniform(0, 1))  # while it starts
            else:
                await _until_written(rig, _writes(rig) + chance.randint(1, MAX_WRITES))
                await asyncio.sleep(chance.uniform(0, 0.3))
            await rig.kill()
            killed_at.append(time.monotonic())
            mid_reply += sum(map(_half_written, rig.rooms))
            print(f"kill {kill + 1} of {kills}: {len(rig.questions)} questions so far", flush=True)
            await asyncio.sleep(chance.uniform(0, 1))
            await rig.launch()
        for talker in talkers:
            talker.cancel()
        await rig.connected()
        await settle(rig)
        figures = {"kills": kills, "drafts_cut_off": mid_reply, "exit_status": await rig.kill(signal.SIGTERM)}
        return _judge(rig, killed_at, figures)


def _writes(rig):
    return sum(call.op in ("send", "edit") for sim in rig.sims for call in sim.calls)


async def _until_written(rig, count):
    async with asyncio.timeout(PATIENCE_SECS):
        while _writes(rig) < count:
            await asyncio.sleep(0.05)


def _half_written(room):
    shown = set(WORD.findall(room.sim.text(room.chat)))
    return sum(q.words[0] in shown and q.words[-1] not in shown for q in room.questions[-3:])


def _last_sends(room, killed_at):
    """The texts of sends whose ids a kill may have kept from the store.

    A reply's next write awaits that. A reminder can be posted beside a reply, so there the time decides.
    """
    writes = [call for call in room.sim.calls if call.chat == room.chat and call.op in ("send", "edit")]
    return [
        call.text
        for call, following in itertools.pairwise(writes)
        if call.op == "send"
        and any(call.at - IN_FLIGHT_SECS < at < max(following.at, call.at + STORING_SECS) for at in killed_at)
    ]


def _judge(rig, killed_at, figures):
    problems, set_aside, doubled = [], 0, 0
    for room in rig.rooms:
        where, (lacking, copies) = f"{room.sim.platform} chat {room.chat}", audit(room)
        set_aside += (told := room.sim.text(room.chat).count(SET_ASIDE))
        if len(lacking) > told:
            problems.append(f"{where}: not answered in full: {[q.name for q in lacking]}")
        doubtful = _last_sends(room, killed_at) if room.sim.platform == "telegram" else []
        doubled += len(copies)
        problems += [f"{where}: doubled: {copy.text[:60]!r}" for copy in copies if copy.text not in doubtful]
    runs = rig.tool_runs()
    problems += [f"the tool of {name} ran {count} times" for name, count in runs.items() if count > 1]
    if figures["exit_status"] or rig.tracebacks():
        problems.append(f"exit status {figures['exit_status']}, and {rig.tracebacks()} tracebacks in the log")
    counts = {"questions": len(rig.questions), "tool_runs": runs.total(), "set_aside": set_aside}
    counts["tasks"] = sum(question.task is not None for question in rig.questions.values())
    return figures | counts | {"doubled": doubled}, problems
