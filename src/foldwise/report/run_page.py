"""A run's report: the conclusion first, then what a reviewer needs to audit it."""

from foldwise.report.blocks import Json
from foldwise.report.page import render_page
from foldwise.report.sections.audit import checks_section, repeat_section
from foldwise.report.sections.drivers import drivers_section
from foldwise.report.sections.first_screen import first_screen
from foldwise.report.sections.models import models_section
from foldwise.report.sections.scores import scores_section
from foldwise.report.sections.through_time import time_section
from foldwise.report.sections.tuning import tuning_section
from foldwise.report.sections.validation import validation_section


def render_run(result: Json, evidence: Json) -> str:
    """`result` needs `task`, `target`, `rows`, `metric` and `estimate`; any section that lacks its data is left out."""
    sections = [
        scores_section(result, evidence),
        time_section(result, evidence),
        drivers_section(result, evidence),
        validation_section(result, evidence),
        models_section(result, evidence),
        tuning_section(result, evidence),
        checks_section(result),
        repeat_section(result),
    ]
    return render_page("run.html", kind="model report", sections=sections, **first_screen(result, evidence))
