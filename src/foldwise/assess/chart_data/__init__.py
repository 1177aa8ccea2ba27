"""The numbers behind a report's charts: plain JSON, bounded in size, with no whole rows."""
