"""Real databases and a real spreadsheet, to run the exports in."""

import io
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import openpyxl
import pytest

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice Calc")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _definition(table, types):
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())
    return f"CREATE TABLE {quoted(table)} ({columns})"


def _in_process(connection, query, types, rows, table="data"):
    """Each engine makes a table with these column types and rows, and gives the query's column
    names and rows."""
    cursor = connection.cursor()
    cursor.execute(_definition(table, types))
    marks = ", ".join([f"({', '.join('?' * len(types))})"] * len(rows))
    cursor.execute(f"INSERT INTO {quoted(table)} VALUES {marks}", [c for r in rows for c in r])
    try:
        found = cursor.execute(query).fetchall()
        return [column[0] for column in cursor.description], found
    finally:
        cursor.execute(f"DROP TABLE {quoted(table)}")


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        if ("ENABLE_MATH_FUNCTIONS",) not in connection.execute("PRAGMA compile_options"):
            pytest.skip("needs an SQLite with its mathematical functions")
        yield lambda *arguments: _in_process(connection, *arguments)


@contextmanager
def duckdb():
    with closing(pytest.importorskip("duckdb").connect(config={"threads": 1})) as connection:
        yield lambda *arguments: _in_process(connection, *arguments)


@contextmanager
def postgresql():
    """A server of its own, which listens only on a socket in its temporary folder."""
    psycopg = pytest.importorskip("psycopg", reason="needs psycopg and libpq", exc_type=ImportError)
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("needs Debian's PostgreSQL server")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    def run(program, *arguments):
        command = [found[-1].with_name(program), "-D", f"{folder}/data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def execute(query, types, rows, table="data"):
        with connection.transaction(force_rollback=True), connection.cursor() as cursor:
            cursor.execute(_definition(table, types))
            with cursor.copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            found = cursor.execute(query).fetchall()
            return [column.name for column in cursor.description], found

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "--auth=trust", "--username=test", "-E", "UTF8", "--locale=C")
        run("pg_ctl", "start", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=''")
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres") as connection:
                yield execute
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def recalculated(folder, cases):
    """For each pair of a workbook and rows, which are dicts: the rows of its sheet "data", headings
    first, once the cells are entered and LibreOffice has computed it."""
    paths = [folder / f"{number}.xlsx" for number in range(len(cases))]
    for path, (content, rows) in zip(paths, cases, strict=True):
        book = openpyxl.load_workbook(io.BytesIO(content))
        sheet = book["data"]
        for heading in sheet[1]:
            if sheet.cell(2, heading.column).data_type != "f":
                for number, row in enumerate(rows, start=2):
                    _enter(sheet.cell(number, heading.column), row[heading.value])
        book.save(path)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    # It stops without a word after some 250 files.
    for start in range(0, len(paths), 100):
        subprocess.run([*command, *paths[start : start + 100]], check=True, capture_output=True)
    for path, (_, rows) in zip(paths, cases, strict=True):
        book = openpyxl.load_workbook(folder / "out" / path.name, data_only=True)
        yield list(book["data"].iter_rows(max_row=1 + len(rows), values_only=True))


def _enter(cell, value):
    if isinstance(value, float):
        # openpyxl would drop a float's seventeenth digit.
        cell.value, cell.data_type = (repr(value) if value == value else None), "n"
    else:
        cell.value = value
        if cell.data_type == "f":
            cell.data_type = "s"
