"""Questions about a posterior's parameters."""

from skbayes.analysis.hypotheses import hypothesis
from skbayes.analysis.ranks import rank_groups
from skbayes.analysis.stationarity import geweke

__all__ = ["geweke", "hypothesis", "rank_groups"]
