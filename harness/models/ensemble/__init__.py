"""The default forecaster. docs/forecast-models.md explains it.

series        one group in logs, without seasons (`seasons`) and gaps
members       86 simple ways to continue it, and their past errors
elasticities  several estimates of each driver's effect
evidence      those, and the series' traits, for all groups at once
blend         learnt weights turn the evidence into a forecast and an interval
estimator     the model as the engine sees it, and the shapes that need their own rule
"""

from dataclasses import replace

from harness.messages import Message
from harness.models.adapter import Lazy
from harness.models.bayes_growth import BAYES_GROWTH

ENSEMBLE = replace(
    BAYES_GROWTH,
    name="ensemble",
    regressor=Lazy("harness.models.ensemble.estimator.Ensemble"),
    summary=Message(
        "many simple forecasts weighted by their past errors, plus the drivers' effects"
    ),
)
