"""What a user can say about a data file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

from distevo.forecasting.series import SeriesOptions, Words


class ColumnFormat(BaseModel):
    """How the training file wrote a column, which a short later file may not show."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    decimal: str | None = None
    unit: str | None = None
    """A percent sign or a currency."""
    largest: float | None = None
    """The greatest magnitude among percentages or currency amounts."""
    is_accounting: bool = False
    """Whether a dash is a zero."""
    is_date: bool | None = None
    """It is recorded for every kept column, except by release 0.1."""
    day_first: bool | None = None
    pattern: str | None = None
    """The date pattern that an ARFF file declared."""


class ReadOptions(SeriesOptions):
    """The roles of columns, and answers to what a file leaves open. `None` lets the file decide."""

    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    time: str | None = None
    """The column of a series' dates or step numbers."""
    group: str | None = None
    """Rows that agree in this column stay on one side of every split. It is not a feature."""
    weight: str | None = None
    """The column that says how much each row counts. It is not a feature."""
    exposure: str | None = None
    """The column that a regression's target is proportional to, such as the time at risk."""
    drop: Words = ()
    keep: Words = ()
    """Features, although they look like identifiers, free text or dates."""
    nominal: Words = ()
    """Columns whose cells are categories exactly as spelt, even if they look like numbers."""
    numeric: Words = ()
    """Columns of quantities, even if their leading zeros make them look like codes."""

    missing: Words | None = None
    """Marks of a missing cell. They replace NA and its like in columns of text."""
    header: bool | None = None
    delimiter: str | None = None
    """One character. A space stands for any run of spaces and tabs."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str | None = None
    sheet: str | None = None

    formats: dict[str, ColumnFormat] = {}  # noqa: RUF012, as pydantic copies it
    """Training records the format of each column for later files, and ignores any given."""

    @property
    def column_names(self) -> list[str]:
        """Every column that the options name."""
        roles = (self.target, self.group, self.weight, self.exposure, self.time)
        lists = (*self.drop, *self.keep, *self.nominal, *self.numeric, *(self.inputs or ()))
        return [name for name in (*roles, *lists, *self.known, *self.by) if name]

    @property
    def asks_for_series(self) -> bool:
        given = self.model_dump(
            include={"time", *SeriesOptions.model_fields}, exclude_defaults=True
        )
        return bool(given)

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", r"\t"):
            return "\t"
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
            raise ValueError('give one ASCII character, such as ";", or "tab"')
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('give the name of a text encoding, such as "cp1251"') from None
        return encoding
