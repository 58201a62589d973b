"""Folders of skills that lie outside an agent's workspace."""

from .base import Fallback, LocalPath, Table


class SkillBundle(Table):
    """`[skill_bundles.<name>]`: skills that are given to agents together."""

    IF_FAULTY = Fallback("drop", "The bundle is left out")

    directory: LocalPath | None = None
    """Holds a folder for each skill. Unset, `shared/skills/<name>` beside the config."""
    include: tuple[str, ...] = ()
    """If set, the only skills taken."""
    exclude: tuple[str, ...] = ()
    """Skills to leave out."""
