"""What a table's rows and columns give away: subjects, time, copies, identifiers and leaks."""
