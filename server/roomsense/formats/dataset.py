"""What a labelled dataset is, whatever its layout on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from roomsense.frames.frame import Frame
from roomsense.support.arrays import Bytes


@dataclass(frozen=True, eq=False)
class Example:
    frame: Frame
    labels: Bytes  # in the frame's shape; NO_LABEL where unlabelled
    floor: float | None = field(default=None, kw_only=True)  # its height in the world, if known


@dataclass(frozen=True)
class Dataset:
    """Examples are read when asked for, so a dataset may be larger than memory."""

    classes: tuple[str, ...]
    readers: Sequence[Callable[[], Example]]

    def __len__(self) -> int:
        return len(self.readers)

    def __iter__(self) -> Iterator[Example]:
        return (read() for read in self.readers)

    def spread(self, count: int | None) -> Dataset:
        """At most `count` examples, evenly spaced."""
        count = min(count or len(self), len(self))
        return Dataset(self.classes, [self.readers[i * len(self) // count] for i in range(count)])
