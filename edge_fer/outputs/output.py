"""The interface that every output offers."""

import threading
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

Message = TypeVar("Message")


class Output(ABC, Generic[Message]):
    """A destination for some of the service's messages.

    A `Record` and the `State` after it arrive once the record is stored, `Health` arrives about
    once a second, and a `WarningStart` or `WarningStop` arrives straight from the frame loop.
    Each output is called on a thread of its own, so its methods may block or raise.
    """

    name: str  # in health
    accepts: tuple[type, ...]  # the types of message that `handle` is given

    def __init__(self) -> None:
        self.fault: str | None = None  # what is wrong now, and the next step
        self.delivered = 0  # A stopping service waits longer for a busy output while this rises.
        self.wakeup = threading.Event()  # Any thread may set this to have `poll` called.

    @abstractmethod
    def handle(self, message: Message) -> None: ...

    def poll(self) -> float | None:
        """Does any timed work, and returns the seconds until it should be called again.

        It is also called at the start, and after messages have been handled.
        """
        return None

    @property
    def busy(self) -> bool:
        """Whether it has work left that a stopping service should wait a little for."""
        return False

    def close(self) -> None:
        """Releases what it holds."""
