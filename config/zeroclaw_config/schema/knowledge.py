"""Documents that agents answer from."""

from .base import Fallback, LocalPath, Table


class KnowledgeBundle(Table):
    """`[knowledge_bundles.<alias>]`: documents that `knowledge_search` finds passages in."""

    IF_FAULTY = Fallback("drop", "The bundle is left out")

    sources: tuple[LocalPath, ...] = ()
    """Folders and files."""
