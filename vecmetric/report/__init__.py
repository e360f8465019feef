"""One self-contained HTML page that compares systems or checkpoints."""

from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from vecmetric import ranking
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.report import plots
from vecmetric.report.listing import list_segments
from vecmetric.report.summary import summarise
from vecmetric.report.tables import table_data
from vecmetric.version import __version__

__all__ = ["render_report"]


def render_report(
    metrics: Sequence[Metric],
    systems: Mapping[str, Texts],
    references: Streams | None = None,
    *,
    sources: Texts | None = None,
    groups: Sequence[str] | None = None,
    documents: Sequence[str] | None = None,
    trg_lang: str = "",
) -> str:
    """The page, to be saved as UTF-8. The first of `systems` is the baseline.

    Every metric scores and ranks the whole outputs. Single segments are compared by the first
    metric that can explain its scores, or failing that by the first that is not BLEU.
    `groups` has a label for each segment, such as its domain. So has `documents`, and the tests
    then resample whole documents, as in `vecmetric.ranking.rank`.
    """
    summary = summarise(metrics, systems, references, sources, groups, documents, trg_lang)
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("report.html").render(
        summary=summary,
        data=table_data(summary) | list_segments(summary),
        distributions=plots.distributions(summary),
        lengths=plots.by_length(summary),
        trials=ranking.SAMPLES,
        version=__version__,
    )
