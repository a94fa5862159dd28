"""Our figures beside those of other papers on the task, under the same rule as CLEVER's and CICR's."""

from dataclasses import replace

from bench.judging.results import Results
from bench.judging.summary import Summary
from bench.report import captions
from bench.report.papers.claims import review
from bench.report.papers.paper_tables import published_table
from bench.report.papers.published import PublishedExperiment, literature
from bench.report.section import Section
from bench.report.table import Table


def literature_section(summary: Summary) -> Section | None:
    tables = [_table(one, summary) for one in literature() if _applies(one, summary.stored)]
    return Section("Other papers", tables) if tables else None


def _applies(experiment: PublishedExperiment, stored: Results) -> bool:
    if not experiment.is_run_by(stored.protocol) or not (sets := stored.sets.keys() & experiment.test_sets):
        return False
    grouped = filter(None, map(stored.groups, sets))
    return not experiment.attribute or any(experiment.attribute in groups.columns for groups in grouped)


def _table(experiment: PublishedExperiment, summary: Summary) -> Table:
    stored, options = summary.stored, replace(summary.options, metric=experiment.metric)
    if experiment.coarse_rule and experiment.coarse_rule != stored.protocol.coarse_rule:
        stored = Results(stored.store, replace(stored.protocol, coarse_rule=experiment.coarse_rule))
    judged = review(experiment, stored, options.test)
    table = published_table(experiment, stored, options, judged)
    claims = [
        f"The claim that {one.claim} (published {one.published}, here {one.ours}): {one.verdict}; {one.reason}."
        for one in judged.judged
        if one.ours
    ]
    scoring = captions.coarse_scoring(stored, [name for name in experiment.test_sets if name in stored.sets])
    notes = (*table.notes, *claims, judged.legend if claims else "", scoring, *judged.differences)
    return replace(table, heading=f"Beside {experiment.paper.title}", notes=tuple(filter(None, notes)))
