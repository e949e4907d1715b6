"""Trains and uses recommendation models.

rectool.train("clicks.csv", label="click", output="runs/first")
rectool.load("runs/first").predict("new.csv")["click_score"]
"""

from ._commands import compare, evaluate, train, tune
from ._errors import ConfigError, DataError, DataWarning, Error
from ._model import Model, load

__all__ = ["ConfigError", "DataError", "DataWarning", "Error", "Model", "compare", "evaluate", "load", "train", "tune"]
