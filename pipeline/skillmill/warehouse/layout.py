"""The folders of a warehouse. Only `releases/NAME` may be published; the rest is private."""

from dataclasses import dataclass

from skillmill.warehouse import storage

FORMAT_VERSION = 2
DEFAULT_KEEP = 3
MANIFEST = "manifest.json"
RECORD = "build.json"
"""On a release's private side: its inputs, and the checksums that its manifest cannot hold."""


@dataclass(frozen=True)
class Layout:
    root: str
    """An absolute path, or a `gs://` or `s3://` URL."""
    owner: str = ""
    """The build that holds the warehouse, if this is its view of it."""

    @property
    def marker(self) -> str:
        """The file that says this folder is a warehouse, and of which format version."""
        return storage.join(self.root, "skillmill.json")

    @property
    def rulings(self) -> str:
        """The file of rulings, unless a setting names another."""
        return storage.join(self.root, "rulings.yaml")

    def release(self, *parts: str) -> str:
        return storage.join(self.root, "releases", *parts)

    def private(self, *parts: str) -> str:
        return storage.join(self.root, "private", *parts)

    def build(self, release: str, *parts: str) -> str:
        """A release's private side: its tables with the text and evidence of dropped skills."""
        return self.private("builds", release, *parts)

    def work(self, *parts: str) -> str:
        """One build's scratch space. The workers of a killed build cannot write in the next's."""
        return self.private("work", *filter(None, [self.owner]), *parts)

    def draft(self, release: str, *parts: str) -> str:
        """Where a release is written. An object store cannot rename, so there it is in place."""
        if storage.is_remote(self.root):
            return self.release(release, *parts)
        return self.work("release", *parts)

    def releases(self) -> list[str]:
        """Name the finished releases, oldest first. One without a manifest is not finished."""
        files = (name.partition("/") for name in storage.names(self.release()))
        finished = (folder for folder, _, rest in files if rest == MANIFEST and folder.isdecimal())
        return sorted(finished, key=int)

    def begun(self) -> list[str]:
        """Name every release of which anything is left, finished or not, oldest first."""
        files = [*storage.names(self.release()), *storage.names(self.private("builds"))]
        folders = {name.partition("/")[0] for name in files}
        return sorted(filter(str.isdecimal, folders), key=int)
