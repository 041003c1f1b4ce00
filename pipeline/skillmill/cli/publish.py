"""`skillmill publish`: verify a release, show its checklist, and upload it to the Hub."""

import sys

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.warehouse.database import Database
from skillmill.warehouse.releases import Release, find_release


@click.command("publish")
@click.argument("name", metavar="OWNER/NAME")
@click.option("--tag", metavar="NAME", help="Tag it so; by default with the release's name.")
@click.option("--private", is_flag=True, help="Make a new data set private; by default public.")
@click.option("--dry-run", is_flag=True, help="Only list what would be sent and deleted.")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask before uploading.")
@options.format_option
@options.warehouse_option
@options.release_option
def publish_command(
    name: str,
    tag: str | None,
    private: bool,
    dry_run: bool,
    yes: bool,
    output_format: str,
    warehouse: str,
    release: str | None,
) -> None:
    """Upload a release to the Hugging Face Hub, as a data set.

    It is verified first, and only its public part is sent. If the upload is cut, the same command
    resumes it. Log in with `hf auth login`, or set HF_TOKEN.
    """
    from skillmill.deliver import publishing

    found = find_release(warehouse, release)
    dataset = publishing.destination(name, found.name if tag is None else tag)
    publishing.require_publishable(found)
    if not dry_run:
        publishing.require_token()
    found = _reviewed(found)
    try:
        remote = publishing.look_at(dataset)
    except RunError as error:
        if not dry_run:
            raise
        progress.note(f"warning: {error}. This list takes the data set to be new")
        remote = publishing.Remote()
    changes = []
    if not publishing.is_published(found, dataset, remote):
        changes = publishing.plan(found, dataset, remote, private=private)
    if output_format != "table" or (dry_run and changes):
        print_rows(publishing.Change._fields, changes, output_format)
    if not changes:
        progress.note(f"Release {found.name} is already published: {dataset}")
        return

    sent = [one.bytes for one in changes if one.change == "send"]
    deleted = sum(one.change == "delete" for one in changes)
    progress.note(
        f"{len(sent):,} files ({sum(sent) / 1e6:,.1f} MB) to send and {deleted:,} to delete, "
        f"in the {'private' if private or remote.private else 'public'} data set {dataset}"
    )
    publishing.note_history(found, dataset, remote)
    if dry_run:
        progress.note("A dry run: nothing was sent.")
        return
    if sys.stdin.isatty() and not yes:
        click.confirm("Publish?", abort=True, err=True)
    publishing.upload(found, dataset, remote, changes, private=private)
    click.echo(f"Release {found.name} is published: {dataset}", err=output_format != "table")


def _reviewed(release: Release) -> Release:
    """Verify it and show its checklist. Return it as it lies on this machine."""
    from skillmill.review.report import checklist
    from skillmill.review.verify import require_sound, verify

    with Database(release) as database:
        require_sound(release, verify(database.release))
        progress.note(f"Release {release.name} is verified.")
        for check in checklist(database):
            progress.note(f"{'ok' if check.passed else 'note'}: {check.text}")
        return database.release
