"""From what a user names to a Dataset. `sources` is the way in:

    sources.resolve   a built-in data set, a file or an experiment -> a Source
    sources.load      preparation: reading/ -> joining -> ordering -> roles, samples -> checks
    sources.read_rows new_rows: reading/ -> rows that match a Dataset

`ordering` finds the time and the group with `detection`. `time_column` reads each row's period,
and `calendar` numbers the periods. How people write things is data, in `spellings/`.
"""
