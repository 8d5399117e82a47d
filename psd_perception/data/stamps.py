"""Stamps for the frames of a sequence that lack one. Without a stamp, a frame would end the sequence."""


class StampFiller:
    """Carries the camera's clock on by another, such as the time of arrival."""

    def __init__(self) -> None:
        self._offset_ns = 0

    def fill(self, stamp_ns: int, other_clock_ns: int) -> int:
        if stamp_ns:
            self._offset_ns = stamp_ns - other_clock_ns
        return other_clock_ns + self._offset_ns
