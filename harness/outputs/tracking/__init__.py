"""Copies results folders into MLflow.

`tracker` starts a process and hands it the results. There, `database` opens the store that `store`
names, `records` turns the results into runs, and `writer` logs them.
"""
