"""How a table's rows depend on each other: copies, subjects and time."""
