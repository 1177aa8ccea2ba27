"""The page of `foldwise explore`."""

from foldwise.discover.profile.result import ProfileResult
from foldwise.report.blocks import Json, Section, Tile
from foldwise.report.page import render_page
from foldwise.report.sections.audit import cleaning_card, findings_card
from foldwise.report.sections.names import quoted, source_name
from foldwise.report.sections.profile_columns import (
    distribution_cards,
    distributions_section,
    missing_section,
    overview_section,
)
from foldwise.report.sections.profile_relations import associations_section, target_section
from foldwise.report.wording import count, listed, percent

MOST_FINDINGS = 5
CLEAR_RELATION = 0.1
_KINDS = {"number": "numbers", "category": "categories", "text": "texts", "date": "dates"}


def render_profile(result: ProfileResult, charts: Json) -> str:
    findings = result.findings
    noticed = [each for each in findings if each.code != "cleaned" or each.level == "warning"]
    further = [findings_card("Further notes", noticed[MOST_FINDINGS:], "")] if noticed[MOST_FINDINGS:] else []
    cards = distribution_cards(result, charts)
    sections = [
        target_section(result, charts),
        overview_section(result, cards),
        distributions_section(result, charts, cards),
        missing_section(result),
        associations_section(result, charts),
        Section("Cleaning", "How the table was read", [cleaning_card(findings), *further]),
    ]
    return render_page(
        kind="table profile",
        title=source_name(result.source),
        summary=summary(result),
        tiles=_tiles(result),
        findings=noticed[:MOST_FINDINGS],
        sections=sections,
    )


def summary(result: ProfileResult) -> str:
    columns = result.columns
    gapped = sum(column.missing > 0 for column in columns.values())
    gaps = f"with missing values in {gapped:,} of them" if gapped else "with no missing values"
    where = f" where {result.where}," if result.where else ""
    sentence = f"{count(result.rows.used, 'row')}{where} and {count(len(columns), 'column')}, {gaps}."
    if result.target is None:
        return sentence
    target = quoted(result.target)
    if leading := [quoted(each.column) for each in result.relations[:3] if each.strength >= CLEAR_RELATION]:
        return f"{sentence} {target} is most closely related to {listed(leading)}."
    return f"{sentence} No column on its own is clearly related to {target}."


def _tiles(result: ProfileResult) -> list[Tile]:
    rows, columns, copies = result.rows, len(result.columns), result.duplicate_rows
    kinds = ", ".join(count(amount, kind, _KINDS[kind]) for kind, amount in result.kinds.items())
    cells = rows.used * columns
    return [
        Tile("Rows", f"{rows.used:,}", f"of {rows.read:,} read" if rows.read != rows.used else ""),
        Tile("Columns", f"{columns:,}", kinds),
        Tile("Missing cells", f"{result.missing_cells:,}", f"{percent(result.missing_cells / cells)} of all"),
        Tile("Repeated rows", f"{copies:,}", f"{percent(copies / rows.used)} of all"),
    ]
