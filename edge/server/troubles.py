"""What is going wrong now, for the viewer to warn of for as long as it lasts."""

HOLD_NS = 3_000_000_000  # long enough to be read


class Troubles:
    def __init__(self) -> None:
        self._refusal = ""
        self._refused_ns = -HOLD_NS
        self._unfollowed_ns = -HOLD_NS
        self._dropped_ns = -HOLD_NS
        self._denoised_ns = 0

    def refused(self, reason: str, now_ns: int) -> None:
        self._refusal = reason
        self._refused_ns = now_ns

    def followed(self, fate: str, now_ns: int) -> None:
        if fate == "denoised":
            self._denoised_ns = now_ns
        else:
            self._dropped_ns = now_ns

    def unfollowed(self, now_ns: int) -> None:
        self._unfollowed_ns = now_ns

    def current(self, now_ns: int) -> dict[str, object]:
        """A refusal stands until frames are accepted again: most senders stop at their first."""
        refusing = self._refused_ns > self._denoised_ns or now_ns - self._refused_ns < HOLD_NS
        return {
            "refusal": self._refusal if refusing else "",
            "second_sender": now_ns - self._unfollowed_ns < HOLD_NS,
            "dropping": now_ns - self._dropped_ns < HOLD_NS,
        }
