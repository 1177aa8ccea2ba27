"""One offline HTML file from a template."""

import hashlib
import html
import zlib
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from foldwise.report.blocks import Json
from foldwise.version import __version__

_HERE = Path(__file__).parent
_SCRIPTS = ("charts.js", "controls.js", "navigation.js")  # joined into one, in this order


def render_page(subsets: Iterable[tuple[str, str, Json]] = (), **data: Any) -> str:
    """A whole page, from `title` and `kind` (a word or two above the title).

    It also takes `subtitle`, `summary`, `answer`, `tiles`, `findings` and `sections`: see foldwise.report.blocks.
    `subsets` are further pages in the same file, each with its anchor, its name and such data of its own.
    """
    packed = [
        {"anchor": anchor, "name": name, "packed": _packed(_content(own, f"{anchor}-"))}
        for anchor, name, own in subsets
    ]
    base = _environment().get_template("base.html")
    return base.render(title=data["title"], content=Markup(_content(data)), subsets=packed)


def subset_anchor(position: int) -> str:
    return f"subset-{position}"


def opening_at(page_html: str, position: int) -> str:
    """The same page, which first shows the subset at this position."""
    return page_html.replace("<body>", f'<body data-start="{subset_anchor(position)}">', 1)


def _content(data: Json, prefix: str = "") -> str:
    defaults = {"subtitle": "", "summary": "", "answer": None, "tiles": (), "findings": ()}
    sections = [section for section in data.get("sections", ()) if section.cards or section.lead]
    return _environment().get_template("content.html").render(defaults | data, sections=sections, prefix=prefix)


def _packed(content: str) -> str:
    return b64encode(zlib.compress(content.encode())).decode()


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
        optimized=False,  # compiling takes longer than rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    own = "\n".join((_HERE / "static" / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    scripts = [_plotly_script().read_text(encoding="utf-8"), own]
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
