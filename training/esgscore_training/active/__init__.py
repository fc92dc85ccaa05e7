"""Pool-based active learning with adapters: the loop, its strategies, and its steps and stopping rules."""
