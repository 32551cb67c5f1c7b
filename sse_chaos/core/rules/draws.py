"""Every random choice, as a hash of what it is a choice about.

This is a stored format: users keep seeds, so the numbers must never change. One SHAKE-128 output
serves 64 counts in a row, as big-endian 32-bit words.
"""

import hashlib
import struct
from dataclasses import dataclass

BLOCK = 64
RANGE = 1 << 32
_WORDS = struct.Struct(f">{BLOCK}I")


@dataclass(slots=True)
class Draws:
    """The draws of one rule on one attempt."""

    seed: int
    rule: str
    attempt: int

    def block(self, purpose: str, block: int) -> tuple[int, ...]:
        key = f"{self.seed}\0{self.rule}\0{self.attempt}\0{purpose}\0{block}"
        return _WORDS.unpack(hashlib.shake_128(key.encode()).digest(_WORDS.size))

    def at(self, count: int, purpose: str) -> float:
        """A number from 0 up to, but not including, 1."""
        block, place = divmod(count, BLOCK)
        return self.block(purpose, block)[place] / RANGE
