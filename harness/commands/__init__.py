"""One file per command, each a short walk from data to outputs."""
