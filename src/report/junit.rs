//! JUnit XML: a failed test for each error or warning.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::groups::{self, FindingGroup};
use super::text::printable;
use super::wording::{paragraph, place, subject};
use crate::judge::Report;
use crate::rules::Severity;

/// A verdict of `caulk plan`, as a test.
pub struct Verdict {
    pub name: String,
    pub fails: bool,
    pub reasons: Vec<String>,
}

/// The `verdicts` and the report as one test suite. A note is a skipped test.
pub fn with_verdicts(report: &Report, verdicts: &[Verdict]) -> String {
    let mut suite = TestSuite::new("caulk");
    suite.add_test_cases(verdicts.iter().map(verdict_case));
    suite.add_test_cases(groups::by_object(report.unfixed()).iter().map(case));
    for error in &report.errors {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(printable(error));
        suite.add_test_case(TestCase::new("input", status));
    }
    // CI systems treat a file without tests as a failure.
    if suite.test_cases.is_empty() {
        suite.add_test_case(TestCase::new("no findings", TestCaseStatus::success()));
    }
    let mut document = quick_junit::Report::new("caulk");
    document.add_test_suite(suite);
    document
        .to_string()
        .expect("writing XML to memory cannot fail")
}

fn verdict_case(verdict: &Verdict) -> TestCase {
    let reasons = Vec::from_iter(verdict.reasons.iter().map(|it| printable(it))).join("\n");
    let mut status = TestCaseStatus::success();
    if verdict.fails {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(&verdict.name).set_description(&reasons);
    }
    let mut case = TestCase::new(&verdict.name, status);
    case.set_classname("verdict").set_system_out(reasons);
    case
}

fn case(group: &FindingGroup) -> TestCase {
    let finding = group.first;
    let mut status = match finding.severity {
        Severity::Note => TestCaseStatus::skipped(),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let description = match &finding.location {
        Some(location) => format!("{}: {}", printable(&place(location)), paragraph(group)),
        None => paragraph(group),
    };
    status
        .set_type(finding.severity.to_string())
        .set_message(printable(&finding.message))
        .set_description(description);
    let name = format!("{}: {} {}", finding.rule, subject(finding), finding.path);
    let mut case = TestCase::new(printable(&name), status);
    case.set_classname(finding.rule.name);
    case
}
