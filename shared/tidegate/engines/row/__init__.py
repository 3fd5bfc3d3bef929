"""The row engine: a plan as one generated Python function, for calls too small to repay a dataframe."""
