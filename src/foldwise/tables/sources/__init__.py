"""From files, frames and databases to cells."""
