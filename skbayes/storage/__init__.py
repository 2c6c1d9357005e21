"""Save and load fitted estimators, in a versioned file that holds no pickle."""

from skbayes.storage.model_file import load, save

__all__ = ["load", "save"]
