"""Save and load fitted estimators, in a versioned file that holds no pickle."""

from skbayes.storage.content import from_content, to_content
from skbayes.storage.model_file import load, save

__all__ = ["from_content", "load", "save", "to_content"]
