"""Reads the JSON that report.html embeds."""

import json
import re


def read_page_data(directory):
    page = (directory / "report.html").read_text()
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])


def read_group_labels(directory):
    """Each comparison's title with the labels of its runs."""
    groups = read_page_data(directory)["groups"]
    return [(group["title"], [run["label"] for run in group["runs"]]) for group in groups]


def decode_curves(data, run):
    """The run's curves, each with the columns that it has."""
    keys = ["sizes", "values", "low", "high", "sol", "baseline", "change"]
    records = data["columns"][run["curves"]]
    return [
        {"placement": record[0]}
        | {
            key: data["columns"][index]
            for key, index in zip(keys, record[2:9], strict=True)
            if index >= 0
        }
        for record in (records[start : start + 10] for start in range(0, len(records), 10))
    ]
