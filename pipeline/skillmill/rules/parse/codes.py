"""The stable codes with which the parser reports what it refused and what it mended."""

from enum import StrEnum


class Reason(StrEnum):
    EMPTY_FILE = "empty_file"
    FILE_TOO_LARGE = "file_too_large"
    BINARY_FILE = "binary_file"
    UNKNOWN_ENCODING = "unknown_encoding"
    LFS_POINTER = "lfs_pointer"
    SYMLINK_STUB = "symlink_stub"
    ERROR_PAGE = "error_page"
    NO_FRONT_MATTER = "no_front_matter"
    UNCLOSED_FRONT_MATTER = "unclosed_front_matter"
    FRONT_MATTER_TOO_LARGE = "front_matter_too_large"
    INVALID_YAML = "invalid_yaml"
    UNKNOWN_TAG = "unknown_tag"
    YAML_TOO_DEEP = "yaml_too_deep"
    ALIAS_EXPANSION = "alias_expansion"
    MISSING_DESCRIPTION = "missing_description"


class Repair(StrEnum):
    BYTE_ORDER_MARK = "byte_order_mark"
    ENCODING = "encoding"
    LINE_ENDS = "line_ends"
    CONTROL_CHARACTERS = "control_characters"
    LEADING_BLANKS = "leading_blanks"
    LEADING_TEXT = "leading_text"
    FENCE = "fence"
    TABS = "tabs"
    INVALID_YAML = "invalid_yaml"
    HASH_IN_VALUE = "hash_in_value"
    WRAPPED_VALUE = "wrapped_value"
    VALUE_AS_TEXT = "value_as_text"
    DUPLICATE_KEY = "duplicate_key"
    KEY_SPELLING = "key_spelling"
    NAME_FROM_FOLDER = "name_from_folder"


class Rejection(Exception):
    """A file that cannot be read as a skill. `detail` names the cause in words."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail
