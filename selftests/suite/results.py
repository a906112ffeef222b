# SPDX-License-Identifier: MIT
"""Test cases, read from TAP and from pytest's report.  Unreadable output counts as a failure."""

import enum
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

KSFT_SKIP = 4

TAP_PLAN = re.compile(r"^1\.\.(\d+)\b", re.M)
TAP_CASE = re.compile(r"^(not )?ok\b *\d* *-? *(.*)$", re.M)


class Outcome(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Case:
    name: str
    outcome: Outcome


def check(name: str, holds: bool) -> Case:
    return Case(name, Outcome.PASSED if holds else Outcome.FAILED)


def failure(name: str) -> Case:
    return Case(name, Outcome.FAILED)


def count(cases: list[Case], outcome: Outcome) -> int:
    return sum(case.outcome is outcome for case in cases)


def summary(cases: list[Case]) -> str:
    shown = [o for o in Outcome if o is not Outcome.SKIPPED or count(cases, o)]
    return ", ".join(f"{count(cases, outcome)} {outcome.value}" for outcome in shown)


def _tap_case(program: str, negated: str, text: str) -> Case:
    name = f"{program}: {text}"
    if not negated and re.search(r"# *(SKIP|XFAIL|TODO)", text, re.I):
        return Case(name, Outcome.SKIPPED)
    return check(name, not negated)


def from_tap(program: str, output: str, status: int) -> list[Case]:
    cases = [_tap_case(program, *match) for match in TAP_CASE.findall(output)]
    plans = TAP_PLAN.findall(output)
    if not cases and (status == KSFT_SKIP or (status == 0 and plans == ["0"])):
        return [Case(program, Outcome.SKIPPED)]
    if plans != [str(len(cases))]:
        planned = "/".join(plans) or "no"
        cases.append(failure(f"{program}: {len(cases)} cases ran, {planned} plan, status {status}"))
    elif status not in (0, KSFT_SKIP) and not count(cases, Outcome.FAILED):
        cases.append(failure(f"{program}: exit status {status}"))
    return cases


def _junit_case(element: ElementTree.Element) -> Case:
    name = f"{element.get('classname')}: {element.get('name')}"
    tags = {child.tag for child in element}
    if tags & {"failure", "error"}:
        return failure(name)
    return Case(name, Outcome.SKIPPED if "skipped" in tags else Outcome.PASSED)


def from_pytest(name: str, report: Path, status: int) -> list[Case]:
    try:
        cases = [_junit_case(element) for element in ElementTree.parse(report).iter("testcase")]
    except (OSError, ElementTree.ParseError):
        return [failure(f"{name}: no report, exit status {status}")]
    if status and not count(cases, Outcome.FAILED):
        cases.append(failure(f"{name}: exit status {status}"))
    return cases
