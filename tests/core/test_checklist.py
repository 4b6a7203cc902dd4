import pytest
from hypothesis import given
from hypothesis import strategies as st

from overread.core.checklist import (
    Checklist,
    Flagged,
    NotApplicable,
    NotChecked,
    Passed,
    Rule,
    rule,
    withheld,
    worst,
)
from overread.core.report import Finding, Status, overall_status, summary_of

ADVICE = Finding(code="note", message="A note.", advice=True)
FAULT = Finding(code="high", message="It is 9.", value=9)
VERDICTS = {
    "passed": Passed("It is 2.", 2, "at most 5", [ADVICE]),
    "flagged": Flagged([FAULT], "at most 5"),
    "no-dose": NotChecked("It has no dose.", "send its dose"),
    "no-model": NotChecked("It has no peers.", "train a site model"),
    "damaged": NotChecked("Its dose is cut short.", "send it again", damaged=True),
    "other": NotApplicable("It has no beams."),
}


def run(*names, turned_off=()):
    rules = [Rule(name, name, lambda _, name=name: VERDICTS[name]) for name in names]
    return Checklist("check", rules).run(None, turned_off)


@pytest.mark.parametrize(
    ("names", "check", "report"),
    [
        ("passed other", "passed", "passed"),
        ("passed no-dose", "not-checked", "partial"),
        ("no-dose other", "not-checked", "not-checked"),
        ("passed no-dose damaged", "error", "error"),
        ("damaged flagged", "flagged", "flagged"),
    ],
)
def test_statuses(names, check, report):
    result = run(*names.split())
    assert (result.status, overall_status([result])) == (check, report)


@given(st.lists(st.lists(st.sampled_from(sorted(VERDICTS)), unique=True)))
def test_a_report_passes_exactly_when_all_that_applies_passed(checks):
    results = [result for names in checks if (result := run(*names))]
    applying = {name for names in checks for name in names} - {"other"}
    assert (overall_status(results) == "passed") == (applying == {"passed"})


def test_each_item_has_its_value_and_limit_and_advice_comes_last():
    result = run("passed", "flagged")
    assert [(one.outcome, one.value, one.limit) for one in result.items] == [
        ("passed", 2, "at most 5"),
        ("flagged", 9, "at most 5"),
    ]
    assert result.findings == (FAULT, ADVICE)


def test_a_partial_report_says_in_one_sentence_what_would_complete_it():
    assert summary_of([run("passed"), run("no-dose")], Status.PARTIAL) == "Send its dose."
    results = [run("passed", "no-dose"), run("no-dose", "no-model")]
    assert summary_of(results, Status.PARTIAL) == "Send its dose, and train a site model."


def test_a_rule_that_is_turned_off_is_listed_as_such():
    result = run("passed", "flagged", turned_off=["flagged"])
    assert (result.status, result.items[1].outcome) == ("passed", "not-applicable")
    assert run("flagged", turned_off=["flagged"]) is None


@pytest.mark.parametrize("verdict", [Flagged([ADVICE], None), Passed("Fine.", 1, None, [FAULT])])
def test_findings_cannot_contradict_the_outcome(verdict):
    with pytest.raises(AssertionError, match="contradict"):
        Checklist("check", [Rule("a", "A", lambda _: verdict)]).run(None)


def test_the_worst_of_several_beams_keeps_every_finding():
    verdict = worst(VERDICTS[name] for name in ("passed", "no-dose", "flagged"))
    assert (verdict.outcome, list(verdict.findings)) == ("flagged", [ADVICE, FAULT])
    assert worst([VERDICTS["passed"], VERDICTS["no-dose"]]).outcome == "not-checked"


def test_a_withheld_result_keeps_no_verdict():
    result = withheld(run("passed", "flagged", "other"), VERDICTS["no-model"])
    assert [one.outcome for one in result.items] == ["not-checked", "not-checked", "not-applicable"]
    assert (result.status, result.findings) == ("not-checked", ())


def test_a_rules_outcomes_are_those_of_its_return_type():
    @rule("dose", "Dose")
    def dose(_) -> Passed | NotChecked:
        return VERDICTS["passed"]

    assert dose.outcomes == {"passed", "not-checked"}
