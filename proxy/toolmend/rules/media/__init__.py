"""Images, documents, and the blocks that other formats use for them."""
