"""Machine translation metrics that plug in wherever sacreBLEU does."""

from vecmetric.version import __version__

__all__ = ["__version__"]
