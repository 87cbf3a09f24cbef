"""From what a user names to a Dataset. `sources` is the way in:

    sources.resolve   catalogue, experiment -> a resolved Source
    sources.load      preparation: reading/ -> joining -> ordering -> roles -> checks -> a Dataset
    sources.read_rows new_rows: reading/ -> rows that match a Dataset

`ordering` finds the time and the group with `detection`. It reads each cell of the time column with
`periods`, and `time_column` places them all on a `calendar`.
"""
