"""PyCaret's comparison on the last 8 origins. Usage: compare_models.py TABLE [MODEL...]"""

import sys

import pandas as pd
from pycaret.regression import compare_models, setup
from sklearn.model_selection import TimeSeriesSplit

table = pd.read_csv(sys.argv[1]).drop(columns="year")
setup(
    table,
    target="target",
    test_data=table.tail(2),  # PyCaret insists on a holdout, which compare_models does not use
    index=False,
    fold_strategy=TimeSeriesSplit(8, test_size=1),
    data_split_shuffle=False,
    fold_shuffle=False,
    session_id=0,
    n_jobs=2,
    html=False,
    verbose=False,
)
print(compare_models(include=sys.argv[2:] or None, sort="MAE", verbose=False))
