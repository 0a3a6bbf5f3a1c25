//! Reflection, and `.rs.info` text.

use rowforge::prelude::*;
use rowforge::script::{InfoErrorKind, ScriptInfo};

use crate::assert_fails;

fn build_script(factor: f32) -> Script {
    let mut s = Script::builder("subject");
    let gain = s.global("gain", 1.0f32);
    s.private("hidden", 0u8);
    s.allocation::<u8, 1>("table");
    s.constant("taps", [1u16; 5]);
    s.global("sampler", Sampler::LINEAR);
    s.init(|_| ());
    s.invokable("prepare", |_| ());
    s.kernel("plain", |k| k.output("out", k.input::<f32>("in") * gain.get() * factor));
    s.kernel("placed", |k| k.output("out", k.input::<i32>("in") + k.x() + k.y()));
    s.kernel("rest", |k| k.output("out", k.param::<i32>("p") + k.z() + k.width()));
    s.add_reduction(Reduction::fold("most", i32::MIN, |a, b| a.max(b)).unwrap());
    s.pragma("version", "1");
    s.pragma("bare", "");
    s.pragma("range", "a - b");
    s.finish().unwrap()
}

const OLDEST: &str = "exportVarCount: 1\nimage\nexportFuncCount: 0\nexportForEachCount: 1\n31 - root\nobjectSlotCount: 1\n0\n";

#[test]
fn a_script_describes_itself() {
    let script = build_script(2.0);
    let info = script.info();
    let expected = format!(
        "exportVarCount: 4\ngain\ntable\ntaps\nsampler\nexportFuncCount: 1\nprepare\n\
         exportForEachCount: 4\n0 - root\n35 - plain\n59 - placed\n{} - rest\nexportReduceCount: 1\n\
         1 - 4 - most - most.initializer - most.accumulator - most.combiner - . - .\n\
         objectSlotCount: 2\n1\n3\npragmaCount: 3\nversion - 1\nbare - \nrange - a - b\n\
         isThreadable: yes\nbuildChecksum: ",
        0x02 | 0x04 | 0x20 | 0x40 | 0x80
    );
    assert!(info.to_string().starts_with(&expected), "{info}");
    assert_eq!(info.build_checksum, build_script(2.0).info().build_checksum);
    assert_ne!(info.build_checksum, build_script(3.0).info().build_checksum);
    let taps = script.variable_in_slot(2).unwrap();
    assert_eq!(
        (taps.value_type(), taps.size(), taps.is_constant()),
        (Some(&<[u16; 5]>::ty()), 10, true)
    );

    let loaded = Context::new().unwrap().load_script(&script).unwrap();
    assert_eq!(loaded.kernel(2).unwrap().report().name, "placed");
    assert_fails(loaded.kernel(0), "no kernel in slot 0");
    assert_fails(loaded.kernel("prepare"), r#"there are ["plain", "placed", "rest"]"#);
}

#[test]
fn parsing_ignores_line_endings_and_padding() {
    let info = build_script(2.0).info();
    let text = info.to_string();
    let forms = [
        text.clone(),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.trim_end().to_owned(),
        text.clone() + "\0",
        text.trim_end().replace('\n', "\r\n") + "\0",
        text.replace(" \n", "\n"),
        format!("\u{feff}{text}\n\n"),
    ];
    for form in forms {
        assert_eq!(form.parse().as_ref(), Ok(&info), "{form:?}");
    }
}

#[test]
fn later_sections_are_optional() {
    let oldest: ScriptInfo = OLDEST.parse().unwrap();
    assert!(oldest.is_threadable && oldest.build_checksum.is_none() && oldest.object_slots == [0]);
    let later: ScriptInfo =
        format!("{OLDEST}isThreadable: no\nbuildChecksum: 1A2b\n").parse().unwrap();
    assert_eq!((later.is_threadable, later.build_checksum), (false, Some(0x1a2b)));
    assert_eq!(later.to_string().parse(), Ok(later));
    let (text, reductions) =
        (build_script(2.0).info().to_string(), build_script(2.0).info().reductions);
    let before = |heading| text[..text.find(heading).unwrap()].parse::<ScriptInfo>();
    assert_eq!(before("objectSlotCount").unwrap().reductions, reductions);
    assert_fails(before("exportReduceCount"), "ends before objectSlotCount");
}

#[test]
fn every_wrong_count_reports_its_line() {
    let text = build_script(2.0).info().to_string();
    let lines: Vec<_> = text.lines().collect();
    let counts = lines.iter().enumerate().filter_map(|(index, line)| {
        let (heading, count) =
            line.split_once(": ").filter(|(heading, _)| *heading != "buildChecksum")?;
        Some((index, heading, count.parse::<usize>().ok()?))
    });
    assert_eq!(counts.clone().count(), 7);
    for (index, heading, count) in counts {
        for wrong in [count - 1, count + 1, usize::MAX] {
            let (mut changed, line) = (lines.clone(), format!("{heading}: {wrong}"));
            changed[index] = &line;
            let error = changed.join("\n").parse::<ScriptInfo>().unwrap_err();
            assert!(
                error.line == index + 1 && matches!(error.kind, InfoErrorKind::WrongCount { .. }),
                "{error}"
            );
        }
    }
}

#[test]
fn other_parse_errors_report_their_line() {
    let read = |from, to| OLDEST.replace(from, to).parse::<ScriptInfo>();
    assert_fails("".parse::<ScriptInfo>(), "line 1: the text ends before exportVarCount");
    assert_fails(read("Count: 0", "Count: -1"), "line 3: expected a decimal number");
    assert_fails(read("31 - ", ""), "line 5: expected `signature - name`");
    assert_fails(read("\n0\n", "\n1\n"), "line 7: expected the slot of a variable");
    assert_fails(read("exportFuncCount: 0\n", ""), "line 3: expected exportFuncCount");
    assert_fails(read("\n0\n", "\n0\nisThreadable: maybe"), "line 8: expected `yes` or `no`");
    assert_fails(read("\n0\n", "\n0\nexportFuncCount: 0"), "line 8: expected a later section");
}
