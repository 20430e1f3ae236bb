"""What the benchmarks print."""

from distevo.report.statistics import wilcoxon


def markdown(table, spec):
    lines = [["", *table.columns], ["---", *["--:"] * table.shape[1]]]
    lines += [[name, *(format(cell, spec) for cell in row)] for name, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def compare(table, first, second):
    """Two columns of a table that has a row for each data set."""
    gain = (table[first] - table[second]).round(9)
    return (
        f"{first} - {second} = {gain.mean():+.2f}, higher on {(gain > 0).sum()} and lower on "
        f"{(gain < 0).sum()} of {len(gain)}, Wilcoxon p = {wilcoxon(gain.to_numpy()):.2g}"
    )
