//! Damaged texts for every reader. None may panic, hang, or allocate out of all proportion.
//! `WF_FUZZ_SECONDS` and `WF_FUZZ_SEED` make a long run of it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{env, thread};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{EVERYTHING, Utc, examples};
use crate::calendar::{BusinessLength, BusinessTime};
use crate::definition::import::tests::SAMPLES;
use crate::definition::scheduling::{read_calendar, read_group, read_suspension};
use crate::definition::{
    DiagramFormat, Reading, bare_sql, business_length, draw, import, mask_secrets, misreading,
    params_read_by, read,
};

const CASES_OF_A_SHORT_RUN: usize = 2000;
/// Far beyond what any text of this size needs, even on a busy machine.
const HANG: Duration = Duration::from_secs(60);
const MOST_BYTES: u64 = 256 * 1024 * 1024;

const GROUP: &str = "name: g\nmembers: [a, {workflow: b, row: r, needs: a}, {group: h}]\nconcurrency: 2\nschedule:
  time_zone: Europe/Oslo\n  day_plans:\n    - {days: [2030-12-24, last, 15, mon-fri], times: [\"6:30pm\", {every: 1h30m, from: \"06:00\", to: \"24:00\"}]}";
const CRON: &str = "{name: g, members: a, realtime: {restart: scheduler}, schedule: {cron: '5/15 2-5,7 */2,L jan-dec sat#2', missed: all}}";
const CALENDAR: &str =
    "name: c\ntime_zone: Europe/Oslo\nday_plans:\n  - {days: [2030-04-19, december 25, last], hours: []}
  - {days: mon-fri, hours: [\"09:00-12:00\", \"10pm-6am, 13:00-24:00\"]}";
const SUSPENSION: &str = "name: s\ngroups: g\nworkflows: {workflow: a, row: r}\nwindows:
  - {from: saturday 08:00, to: monday 14:00}\n  - {from: 2030-12-24 00:00+01:00, to: 2030-12-27T00:00:00.5Z}";
const EXPRESSIONS: &str = "name: e\ninitial: a\nstates:\n  a:\n    after: {delay: 1 day 02:00, target: a}\n    entry:
      - sql: do $x$ begin -- c\n          perform e'\\'', \"q\" /* a /* b */ */; end $x$\n      - set: {a: !!int \"5\", b: wf.params->>'p', c: {literal: 007}, d: 12/2030 + 1}";
const PIECES: &[&str] = &[
    "\n",
    "\r",
    "\t",
    " ",
    ": ",
    "- ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "'",
    "|",
    ">",
    "#",
    "&x ",
    "*x",
    "<<: ",
    "!!int ",
    "--",
    "/*",
    "$$",
    "\\",
    "é",
    "🙂",
    "\u{a0}",
    "\u{feff}",
    "<",
    "</",
    "/>",
    "&#0;",
    "0",
    "-1",
    "99999999999999999999",
    "1e999",
    ".",
    "*",
    "/",
    ":",
    "null",
];

/// A sample in which stretches have been cut, repeated, moved or replaced.
fn damaged() -> impl Strategy<Value = String> {
    let fixed = [EVERYTHING, GROUP, GROUP, CRON, CALENDAR, CRON, SUSPENSION, EXPRESSIONS, EXPRESSIONS]
        .into_iter()
        .chain(SAMPLES.repeat(3));
    let samples: Vec<_> = fixed.map(str::to_owned).chain(examples().into_iter().take(6)).collect();
    let length = prop_oneof![4 => 0..4_usize, 2 => 0..20_usize, 1 => 0..300_usize];
    let edit = (
        0..5,
        any::<Index>(),
        any::<Index>(),
        length,
        select(PIECES),
        prop_oneof![9 => 2..4_usize, 1 => 2..300_usize],
    );
    (select(samples), vec(edit, 1..5)).prop_map(|(sample, edits)| {
        edits.into_iter().fold(sample, |mut text, (kind, place, other, length, piece, times)| {
            let stretch = |at: Index| {
                let start = text.floor_char_boundary(at.index(text.len() + 1));
                start..text.floor_char_boundary(start + length)
            };
            let (here, there) = (stretch(place), stretch(other));
            let replacement = match kind {
                0 => String::new(),
                1 => text[here.clone()].repeat(times),
                2 => text[there].to_owned(),
                3 => piece.repeat(times),
                _ => piece.to_owned(),
            };
            text.replace_range(here, &replacement);
            text
        })
    })
}

/// Returns whether any reader has accepted it.
fn read_in_every_way(text: &str) -> bool {
    text.lines()
        .for_each(|line| _ = (misreading(line), business_length(line), bare_sql(line), params_read_by(line)));
    let imported = import(text, None).map(|imported| imported.yaml);
    let mut is_accepted = read_suspension(text).is_ok();
    for source in imported.as_deref().into_iter().chain([text]) {
        if let Reading::Valid { definition, .. } = read(source) {
            mask_secrets(source, &definition, |_| true);
            draw(&definition, DiagramFormat::Mermaid, &Default::default());
            draw(&definition, DiagramFormat::Dot, &Default::default());
            is_accepted = true;
        }
    }
    if let Ok((calendar, _)) = read_calendar(text) {
        let time = BusinessTime { hours: &calendar.hours, zone: &Utc };
        _ = [BusinessLength::Days(9), BusinessLength::Time(-1)].map(|length| time.add(0, length));
        is_accepted = true;
    }
    let group = read_group(text)
        .map(|(group, _)| group.schedule.map(|it| it.runs.runs_from(&Utc, 0).take(50).count()));
    is_accepted || group.is_ok()
}

#[test]
fn no_text_makes_a_reader_panic_hang_or_run_away() {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let end = setting("WF_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let rng_seed = RngSeed::Fixed(setting("WF_FUZZ_SEED").unwrap_or(1));
    let (announce, announced) = channel();
    let reading = thread::Builder::new().stack_size(8 * 1024 * 1024).spawn(move || {
        let (mut runner, texts) =
            (TestRunner::new(ProptestConfig { rng_seed, ..ProptestConfig::default() }), damaged());
        let (mut cases, mut accepted, mut most) = (0, 0, 0);
        while end.map_or(cases < CASES_OF_A_SHORT_RUN, |end| Instant::now() < end) {
            let text = texts.new_tree(&mut runner).unwrap().current();
            announce.send(text.clone()).unwrap();
            let memory = allocation_counter::measure(|| accepted += usize::from(read_in_every_way(&text)));
            (cases, most) = (cases + 1, most.max(memory.bytes_max));
            assert!(most < MOST_BYTES, "it has held {most} bytes");
        }
        assert!(accepted * 50 > cases, "only {accepted} of {cases} texts were accepted");
        println!("{cases} texts, {accepted} accepted, at most {most} bytes held");
    });
    let mut last = String::new();
    let outcome = loop {
        match announced.recv_timeout(HANG) {
            Ok(text) => last = text,
            Err(outcome) => break outcome,
        }
    };
    assert!(
        outcome == RecvTimeoutError::Disconnected && reading.unwrap().join().is_ok(),
        "on this text:\n{last}"
    );
}
