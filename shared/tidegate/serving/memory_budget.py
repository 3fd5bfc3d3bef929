"""Bounds the bytes of bodies that are in memory at once."""

from tidegate.schema.errors import Overloaded

SMALL_BYTES = 32 << 10
"""These are not counted, so large ones cannot starve them. The limit on connections bounds them."""
MAX_HELD_BYTES = 256 << 20


class MemoryBudget:
    """No owner, such as a service, gets more than half."""

    def __init__(self, size: int = MAX_HELD_BYTES) -> None:
        self.size, self.held = size, 0
        self.by_owner: dict[str, int] = {}

    def check(self, owner: str, more: int) -> None:
        if self.by_owner.get(owner, 0) + more > self.size // 2 or (more and self.held + more > self.size):
            raise Overloaded("memory", "the server is overloaded: it holds too many large bodies")


class Reservation:
    """One request's share of the budget."""

    def __init__(self, budget: MemoryBudget, owner: str) -> None:
        self._budget, self._owner, self._size = budget, owner, 0

    def ask(self, size: int) -> None:
        if size > max(self._size, SMALL_BYTES):
            self._budget.check(self._owner, size - self._size)
            self.set(size)

    def set(self, size: int) -> None:
        """Counts bytes that are in memory already, and so never refuses. Zero releases the reservation."""
        budget, more = self._budget, size - self._size
        self._size = size
        budget.held += more
        if held := budget.by_owner.pop(self._owner, 0) + more:
            budget.by_owner[self._owner] = held
