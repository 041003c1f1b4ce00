#!/bin/bash
python3 - <<'PYTHON'
import collections, csv, json

balances = collections.Counter()
for row in csv.DictReader(open("/root/ledger.csv")):
    sign = {"": 1, "R": -1, "P": 0}[row["mark"]]
    balances[row["account"]] += sign * round(float(row["amount"]) * 100)
json.dump(balances, open("/root/balances.json", "w"))
PYTHON
