"""Print the blank and distinct counts of each column of a CSV file."""

import csv
import sys


def main(path: str) -> None:
    with open(path, newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    whole = [row for row in rows if len(row) == len(header)]
    print(f"{len(rows)} rows, {len(rows) - len(whole)} ragged")
    for index, name in enumerate(header):
        cells = [row[index].strip() for row in whole]
        print(f"{name}: {cells.count('')} blank, {len(set(cells) - {''})} distinct")


if __name__ == "__main__":
    main(sys.argv[1])
