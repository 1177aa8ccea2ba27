"""One offline HTML file from a template."""

import hashlib
import html
from base64 import b64encode
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from foldwise.version import __version__

_HERE = Path(__file__).parent


def render_page(template: str = "base.html", **data: Any) -> str:
    """Render `base.html`, or a template that extends it.

    The base takes `title` and `kind` (a word or two above the title), and optionally `subtitle`, `summary`, `tiles`,
    `findings` and `sections`: see foldwise.report.blocks.
    """
    defaults = {"subtitle": "", "summary": "", "tiles": (), "findings": ()}
    sections = [section for section in data.pop("sections", ()) if section.cards or section.lead]
    return _environment().get_template(template).render(defaults | data, sections=sections)


def notebook_html(page_html: str) -> str:
    """A page inside a frame, so that neither it nor the notebook can reach the other's styles or scripts."""
    return (
        '<iframe title="Foldwise report" sandbox="allow-scripts allow-downloads" '
        'style="width:100%;height:760px;border:1px solid #dde2e8;border-radius:8px" '
        f'srcdoc="{html.escape(page_html)}"></iframe>'
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # each template is used once, so compiling takes longer than rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    scripts = [path.read_text(encoding="utf-8") for path in (_plotly_script(), _HERE / "static" / "report.js")]
    environment.globals.update(
        styles=Markup((_HERE / "static" / "report.css").read_text(encoding="utf-8")),
        scripts=[Markup(script) for script in scripts],
        policy=_policy(scripts),
        version=__version__,
    )
    return environment


def _plotly_script() -> Path:
    """Found without importing plotly, which would take longer than the whole page."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("Reports need the plotly package.", name="plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def _policy(scripts: list[str]) -> str:
    """The browser runs only these scripts and fetches nothing, whatever else the page may come to hold."""
    hashes = " ".join(f"'sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}'" for script in scripts)
    return (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'"
    )
