"""Small tables to write, and a plain view of what was read."""

import math

CLEAN = """\
width,colour,count,class
1.5,red,3,sí
2.25,blue,,no
-0.125,red,1200,sí
4,,5,no
1.234,blue,7,sí
"""
CELLS = {
    "width": [1.5, 2.25, -0.125, 4, 1.234],
    "colour": ["red", "blue", "red", None, "blue"],
    "count": [3, None, 1200, 5, 7],
}
LABELS = ["sí", "no", "sí", "no", "sí"]


def cells(table):
    """Each column as numbers or level names, with None for missing and -1 for unseen."""
    return {
        name: [
            None if math.isnan(value) else levels[int(value)] if levels and value >= 0 else value
            for value in column.tolist()
        ]
        for name, levels, column in zip(table.names, table.levels, table.values, strict=True)
    }


def labels(dataset):
    return [dataset.classes[label] for label in dataset.labels]


def csv_of(**columns):
    """A CSV file of these columns. Unless given, `x` and `class` are added to make it trainable."""
    rows = len(next(iter(columns.values())))
    columns = {"x": [i / 8 for i in range(rows)], **columns}
    columns["class"] = columns.pop("classes", ["ab"[i % 2] for i in range(rows)])
    lines = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(_quoted, line)) + "\n" for line in lines)


def _quoted(cell):
    return f'"{cell}"' if "," in str(cell) else str(cell)
