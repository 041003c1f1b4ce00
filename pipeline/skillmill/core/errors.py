"""The two ways a command ends badly. Dropped skills and dead sources are data, not errors."""


class SkillmillError(Exception):
    """A failure whose message is one line that names the cause."""

    exit_status = 1


class UsageError(SkillmillError):
    """A mistake that the user can mend: a missing folder, a bad registry, bad SQL."""

    exit_status = 2


class RunError(SkillmillError):
    """Something broke while work was under way. The last release is intact."""
