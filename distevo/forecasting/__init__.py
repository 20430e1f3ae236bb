"""Time series: their calendar, their windows as a data set, and forecasts from a model."""
