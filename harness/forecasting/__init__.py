"""From a data set and the user's assumptions to forecasts with intervals.

scope       which groups and periods are forecast
scenarios   what the user assumes about the drivers
drivers     the drivers' future values in each scenario
projection  each model's forecast in each scenario, with its `intervals`, and their tables
totals      the sum of the groups
checks      what a reader should know about the forecast, as `findings`
"""
