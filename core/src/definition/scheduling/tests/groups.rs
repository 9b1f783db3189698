use super::*;

const BILLING: &str = r#"
name: billing
members:
  - {workflow: collect}
  - {workflow: rate, row: main, needs: collect}
concurrency: 4
on_failure: continue
schedule:
  time_zone: Europe/Stockholm
  day_plans:
    - {days: monday, times: []}
    - {days: last, times: "23:30"}
    - {days: [saturday, sunday], times: {every: 3 hours}}
    - {days: all, times: {every: 1 hour, from: "06:00", to: "18:00"}}
"#;

fn with_members(members: &str) -> Outcome<Group> {
    read_group(&format!("name: g\nmembers: [{members}]"))
}

#[test]
fn a_group_is_read_with_its_places_and_defaults() {
    let (group, warnings) = read_group(BILLING).unwrap();
    assert!(warnings.is_empty());
    assert_eq!((&*group.name, group.concurrency, group.realtime), ("billing", Some(4), None));
    let rate = &group.members[1];
    assert_eq!(rate.target, Target::Workflow { name: "rate".into(), row: Some("main".into()) });
    assert_eq!((&rate.needs[..], rate.place.line), (&[0][..], 5));
    let schedule = group.schedule.unwrap();
    assert_eq!((schedule.overlap, schedule.missed), (Overlap::Skip, Missed::Once));
    let zone = schedule.time_zone.unwrap();
    assert_eq!((&*zone.name, zone.place.line), ("Europe/Stockholm", 9));
}

#[test]
fn every_fault_is_reported_in_order_of_lines() {
    let source = BILLING
        .replace("concurrency", "concurency")
        .replace("monday", "mondy")
        .replace("s: collect", "s: colect");
    let faults = read_group(&source).unwrap_err();
    let found: Vec<_> = faults.iter().map(|it| (it.place.line, it.hint.as_deref().unwrap())).collect();
    assert_eq!(
        found,
        [
            (5, "Did you mean \"collect\"?"),
            (6, "Did you mean \"concurrency\"?"),
            (11, "Did you mean \"monday\"?")
        ]
    );
    assert_eq!(faults[2].place.to_string(), "schedule.day_plans[0].days");
}

#[test]
fn a_need_stands_for_every_member_that_it_names() {
    for (needs, expected) in [
        ("a", &[1, 2, 3][..]),
        ("{workflow: a}", &[1, 2]),
        ("{workflow: a, row: 2}", &[2]),
        ("{group: a}", &[3]),
        ("[b, {group: a}, b]", &[3, 4]),
    ] {
        let members = format!(
            "{{workflow: z, needs: {needs}}}, {{workflow: a, row: 1}}, {{workflow: a, row: 2}}, \
             {{group: a}}, b"
        );
        assert_eq!(with_members(&members).unwrap().0.members[0].needs, expected, "{needs}");
    }
}

#[test]
fn faulty_members_are_refused() {
    for (members, part) in [
        ("", "group has no members"),
        ("a, a", "workflow \"a\" is a member more than once"),
        ("{group: a}, {group: a}", "group \"a\" is a member more than once"),
        ("a, {workflow: a, row: x}", "stands for every row"),
        ("{workflow: a, row: x}, a", "stands for every row"),
        ("{group: g}", "cannot be a member of itself"),
        ("{group: a, row: x}", "both \"group\" and \"row\""),
        ("{group: a, workflow: a}", "both \"workflow\" and \"group\""),
        ("{row: x}", "member has no \"workflow\" or \"group\""),
        ("a, {workflow: b, needs: {group: a}}", "needed group \"a\" is not a member"),
        ("a, {workflow: b, needs: {workflow: a, row: x}}", "one by one"),
        ("{workflow: a, row: main}, {workflow: b, needs: {workflow: a, row: mian}}", "mean \"main\""),
        ("{workflow: a, needs: a}", "workflow \"a\" needs itself"),
        (
            "{workflow: a, needs: b}, {workflow: b, needs: c}, {group: c, needs: b}",
            "cycle: workflow \"b\" needs group \"c\", which needs workflow \"b\"",
        ),
    ] {
        assert_one(&with_members(members).unwrap_err(), part);
    }
}

#[test]
fn needs_that_meet_again_are_no_cycle() {
    let diamond = "{workflow: a, needs: [b, c]}, {workflow: b, needs: d}, {workflow: c, needs: d}, d";
    assert_eq!(with_members(diamond).unwrap().0.members.len(), 4);
}

#[test]
fn the_longest_chain_is_read_and_one_more_member_is_a_limit() {
    let chain: String =
        (1..10_000).map(|link| format!("{{workflow: w{link}, needs: w{}}},", link + 1)).collect();
    assert_eq!(with_members(&format!("{chain} w10000")).unwrap().0.members.len(), 10_000);
    assert_eq!(with_members(&format!("{chain} w10000, more")).unwrap_err()[0].severity, Severity::Limit);
}

#[test]
fn too_many_needs_are_a_limit() {
    let rows =
        (0..1001).map(|row| format!("{{workflow: a, row: {row}}}, {{workflow: b, row: {row}, needs: a}},"));
    assert_one(&with_members(&rows.collect::<String>()).unwrap_err(), "more than 1000000 needs");
}

#[test]
fn a_restart_by_the_scheduler_needs_a_schedule() {
    let read = |rest| read_group(&format!("name: g\nmembers: a\n{rest}")).map(|(group, _)| group.realtime);
    assert_eq!(read("realtime: {}").unwrap(), Some(Restart::Manual));
    assert_eq!(
        read("realtime: {restart: scheduler}\nschedule: {cron: '@daily'}").unwrap(),
        Some(Restart::Scheduler)
    );
    assert_one(&read("realtime: {restart: scheduler}").unwrap_err(), "has no \"schedule\"");
}
