"""`auto` on series: the plan that chooses between smoothing and networks by backtest."""
