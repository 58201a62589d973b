"""Takes random steps until something leaks."""

import random

from .actions import ACTIONS
from .world import PASTS, PEOPLE, places_of, world_in

STEPS_IN_A_WORLD = 1000
"""A long run is many of these, each with the next seed, so that a failure is quick to repeat."""


async def hunt(home, seed, steps):
    """The problems of the first step that has any."""
    chance = random.Random(seed)
    async with world_in(home, chance, PASTS[seed % len(PASTS)]) as world:
        for step in range(steps):
            [act] = chance.choices(list(ACTIONS), list(ACTIONS.values()))
            person = chance.choice(PEOPLE)
            world.place = chance.choice(places_of(person))
            await act(world, person)
            await world.settle()
            if world.problems:
                where = f"Seed {seed}, step {step}, {act.__name__} by {person} in {world.place.chat}"
                return [f"{where}: {problem}" for problem in world.problems]
    return []


async def run(home, seed, steps):
    """Returns the figures and the problems, as each run of the soak does."""
    problems = await hunt(home, seed, steps)
    return {"clean steps": 0 if problems else steps}, problems
