"""How people write cells, periods and the names of columns."""
