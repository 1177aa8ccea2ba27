"""What `nested_cv` returns."""

from pathlib import Path

from foldwise.errors import InputError
from foldwise.sklearn_api.nested_scores import NestedScores


class NestedResult(NestedScores):
    """The figures of a nested cross-validation, with their report."""

    def report(self, path: str | Path | None = None, *, overwrite: bool = False) -> str:
        """The report as one offline HTML page, also written to `path` if that is given."""
        from foldwise.sklearn_api.nested_page import render_nested

        page = render_nested(self)
        if path is not None:
            try:
                with Path(path).open("w" if overwrite else "x", encoding="utf-8") as file:
                    file.write(page)
            except FileExistsError:
                raise InputError(f"{path} exists already. Choose another name, or pass overwrite=True.") from None
        return page

    def _repr_html_(self) -> str:
        from foldwise.report.page import notebook_html

        return notebook_html(self.report())

    def __repr__(self) -> str:
        return (
            f"<Nested score {self.estimate} from {len(self._outer)} outer folds and {len(self.candidates)} candidates>"
        )
