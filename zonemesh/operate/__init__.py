"""Commands that act on stacks and servers."""
