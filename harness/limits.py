"""Stated limits, far above real use. Input past one is refused before any work starts."""

FILE_BYTES = 200_000_000
UNPACKED_BYTES = 500_000_000
ROWS = 1_000_000
COLUMNS = 2_000
CELLS = 50_000_000  # rows × columns, empty cells included
CALENDAR_CELLS = 2_000_000  # groups × periods from first to last, gaps included
CLASSES = 50
HORIZON = 200
LAGS = 60
BUDGET = 100_000
FOLDS = 1_000
REPEATS = 100
SEEDS = 1_000
JOBS = 256
