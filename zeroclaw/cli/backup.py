"""`zeroclaw backup`."""

from pathlib import Path

import click

from .settings import load_settings


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.pass_obj
def backup(directory: Path, file: Path, force: bool) -> None:
    """Copy the SQLite store to FILE. The daemon may be running, and the store is not changed."""
    from ..store.disk import back_up
    from .database import sqlite_file

    store = sqlite_file(load_settings(directory))
    if store is None:
        raise click.ClickException(
            "The store is in PostgreSQL. For a copy that only you can read, run: "
            "(umask 077; pg_dump --format=custom --file=FILE --dbname=URL)"
        )
    if not store.exists():
        raise click.ClickException(f"There is no store at {store} yet. Check --config-dir.")
    try:
        _check_target(file, store, force)
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
    back_up(store, file, replace=force)
    click.echo(f"Wrote {file} ({file.stat().st_size:,} bytes). The config and workspaces are not in it.")


def _check_target(file: Path, store: Path, force: bool) -> None:
    if file.is_symlink() or (file.exists() and not file.is_file()):
        raise click.ClickException(f"{file} is not a regular file. Choose another name.")
    if file.resolve() in [Path(f"{store.resolve()}{ending}") for ending in ("", "-wal", "-shm", ".lock")]:
        raise click.ClickException(f"{file} is part of the store itself. Choose another name.")
    if file.exists() and not force:
        raise click.ClickException(f"{file} exists. Add --force to replace it.")
