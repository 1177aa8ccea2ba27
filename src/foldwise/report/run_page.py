"""A run's report: the conclusion first, then what a reviewer needs to audit it."""

from foldwise.report.blocks import Json
from foldwise.report.page import render_page
from foldwise.report.sections.audit import checks_section, repeat_section
from foldwise.report.sections.decisions import coefficients_section, decisions_section
from foldwise.report.sections.drivers import drivers_section
from foldwise.report.sections.first_screen import first_screen
from foldwise.report.sections.forecast import forecast_section
from foldwise.report.sections.models import models_section
from foldwise.report.sections.scores import scores_section
from foldwise.report.sections.sealed import sealed_section, sites_section
from foldwise.report.sections.through_time import time_section
from foldwise.report.sections.tuning import tuning_section
from foldwise.report.sections.validation import validation_section
from foldwise.results import RunResult


def render_run(result: RunResult, chart_data: Json) -> str:
    return render_page(**run_content(result, chart_data))


def run_content(result: RunResult, chart_data: Json) -> Json:
    """What `render_page` takes. A section whose chart data is absent is left out."""
    sections = [
        forecast_section(result, chart_data),
        scores_section(result, chart_data),
        sealed_section(result, chart_data),
        sites_section(result),
        decisions_section(result),
        coefficients_section(result),
        time_section(result, chart_data),
        drivers_section(result, chart_data),
        validation_section(result, chart_data),
        models_section(result, chart_data),
        tuning_section(result, chart_data),
        checks_section(result),
        repeat_section(result),
    ]
    return {"kind": "model report", "sections": sections, **first_screen(result, chart_data)}
