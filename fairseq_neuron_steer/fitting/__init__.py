"""Fitting steering files: `fitter.fit` takes a model and `settings.Pair`s."""
