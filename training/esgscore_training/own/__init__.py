"""A user's own model: where it starts, training it from a table, and comparing it with the shipped one."""
