"""Random conversations, and random ways of breaking them.

Every piece of content carries a token that says who wrote it: `USER1.`, `MODEL2.`, `TOOL3.`, `APP4.`.
"""

from tests.support.histories.conversation import Conversation
from tests.support.histories.damage.instructions import KEY, LISTED

__all__ = ["KEY", "LISTED", "Conversation"]
