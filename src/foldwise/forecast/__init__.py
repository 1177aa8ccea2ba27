"""Series, lags and horizons."""
