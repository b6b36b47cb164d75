"""The one kind of error that users can put right, and plain words for the system's own."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
CURES = {
    **dict.fromkeys(NO_ROOM, " Make room on that disk, or use another."),
    errno.ELOOP: " A link leads back to itself: correct or remove it.",
}


class UserError(ValueError):
    """Bad input or a missing part. The message names the cause and the cure."""


def explain(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Close other programs, or use smaller files."
    if isinstance(error, OSError) and error.errno and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}.{CURES.get(error.errno, '')}"
    return str(error)
