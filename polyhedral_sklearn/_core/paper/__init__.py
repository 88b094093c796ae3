"""The paper's LP algorithm and search trees, to be read beside it."""
