//! JUnit XML: a failed test for each error or warning.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::text::printable;
use super::{Report, paragraph, place, subject};
use crate::rules::{Finding, Severity};

pub fn format(report: &Report) -> String {
    let mut suite = TestSuite::new("caulk");
    suite.add_test_cases(report.unfixed().map(case));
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

fn case(finding: &Finding) -> TestCase {
    let mut status = match finding.severity {
        Severity::Note => TestCaseStatus::skipped(),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let prefix = finding
        .location
        .as_ref()
        .map(|location| place(location) + ": ")
        .unwrap_or_default();
    status
        .set_type(finding.severity.to_string())
        .set_message(printable(&finding.message))
        .set_description(printable(&prefix) + &paragraph(finding));
    let mut case = TestCase::new(
        printable(&format!(
            "{}: {} {}",
            finding.rule,
            subject(finding),
            finding.path
        )),
        status,
    );
    case.set_classname(finding.rule.name);
    case
}
