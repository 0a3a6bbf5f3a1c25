//! Checks the compile error of each case. After rewording a message, record the expected output again
//! with `TRYBUILD=overwrite`.

#[test]
fn each_case_fails_with_its_recorded_error() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
