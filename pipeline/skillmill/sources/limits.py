"""How much the crawler takes from anyone. docs/sources.md says what happens past each limit."""

MIB = 1 << 20

SKILL_BYTES = 1 * MIB
FILE_BYTES = 16 * MIB
BUNDLE_BYTES = 64 * MIB
BUNDLE_FILES = 2_000
DEPTH = 64
"""Folders within folders, from the top of a source."""
LINK_HOPS = 8
LINKED_FILES = 200_000
"""What links to folders may add to all the bundles of one source."""
PACKAGES = 1_000
PACKAGES_BYTES = 1_024 * MIB
"""What the archives within one source may unpack to."""
LINE_CHARS = 16 * MIB
"""Of a table in JSON Lines."""
COLUMN_DEPTH = 4

REPLY_BYTES = 64 * MIB
UNPACKED_BYTES = 128 * MIB
ARCHIVE_FILES = 10_000
LIST_BYTES = 8 * MIB
REPOSITORY_BYTES = 8_192 * MIB
LISTING_BYTES = 256 * MIB
ROBOTS_BYTES = 512 << 10
PAGES = 1_000
LISTED = 500_000
SITEMAP_DEPTH = 3
REDIRECTS = 5

ATTEMPTS = 4
FAILURES_IN_A_ROW = 50
"""After so many, a host is taken to be down and is left alone for a while."""
LONGEST_WAIT_SECONDS = 120
THROTTLED_SECONDS = 60
"""The first pause for a host that limits requests and names no wait, as GitHub advises."""
THROTTLED_IN_A_ROW = 3
"""After so many requests that no pause got through, a host is put off."""
PUT_OFF_SECONDS = 3_600
REPLY_TIMEOUTS = 10
"""A whole reply may take this many times the timeout."""
GIT_TIMEOUTS = 60
REQUESTS_PER_MINUTE = 120
REPOSITORIES_PER_MINUTE = 600
THREADS = 16


def mib(size: int) -> str:
    return f"{size / MIB:,.0f} MiB"
