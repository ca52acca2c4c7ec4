"""Prints one count of all the tests in some JUnit reports.

Usage: count_tests.py REPORT.xml...
"""

import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


if __name__ == "__main__":
    counts = Counter(
        outcome(case) for path in sys.argv[1:] for case in ElementTree.parse(path).iter("testcase")
    )
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))
