"""Where a model fails: groups of objects, doubtful labels, and the features behind them."""
