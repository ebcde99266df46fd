//! Reminders and repeating jobs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Roost, eventually};

#[test]
fn times_are_on_the_users_clock() {
    let roost = Roost::start("gvisor");
    let move_to = |changes| roost.http("PATCH", "profile", changes).1["zone"].clone();
    assert_eq!(move_to(json!({ "device_zone": "Asia/Tokyo" })), "Asia/Tokyo");
    assert_eq!(move_to(json!({ "zone": "new york" })), "America/New_York");
    assert_eq!(move_to(json!({ "device_zone": "Europe/Lisbon" })), "America/New_York");
    roost.run("account --zone GMT+2").fails(&["not a time zone"]);

    let add = |mut new: Value| {
        new["text"] = "Stretch".into();
        roost.http("POST", "schedules", new).1
    };
    let times = |schedule: &Value| {
        let upcoming = schedule["upcoming"].as_array().unwrap_or_else(|| panic!("{schedule}"));
        upcoming.iter().map(|time| &time.as_str().unwrap()[9..]).collect::<Vec<_>>().join(", ")
    };
    for at in [
        "2090-07-01 18:30",
        " 2090-07-01t18:30:00 ",
        "2090-7-1 6:30 pm",
        "2090-07-01T22:30:00.000Z",
        "2090-07-01 23:30+01:00",
    ] {
        assert_eq!(times(&add(json!({ "at": at }))), "07-01 18:30 -04:00", "{at}");
    }
    // In 2090, New York's clocks go forward on 12 March, and back on 5 November.
    for (new, expected) in [
        (
            json!({ "at": "2090-03-11 2:30", "every": "1d" }),
            "03-11 02:30 -05:00, 03-12 03:30 -04:00, 03-13 02:30 -04:00",
        ),
        (
            json!({ "at": "2090-03-11", "cron": "30 2 * * *" }),
            "03-11 02:30 -05:00, 03-12 03:00 -04:00, 03-13 02:30 -04:00",
        ),
        (
            json!({ "at": "2090-11-04 1:30", "every": "1 day" }),
            "11-04 01:30 -04:00, 11-05 01:30 -04:00, 11-06 01:30 -05:00",
        ),
        (
            json!({ "at": "2090-11-05", "cron": "30 1,13 * * *" }),
            "11-05 01:30 -04:00, 11-05 13:30 -05:00, 11-06 01:30 -05:00",
        ),
        (
            json!({ "at": "2090-11-05 0:30", "every": "1h" }),
            "11-05 00:30 -04:00, 11-05 01:30 -04:00, 11-05 01:30 -05:00",
        ),
        (
            json!({ "at": "2090-01-01", "cron": "0 9 L * *", "until": "2090-02-28" }),
            "01-31 09:00 -05:00, 02-28 09:00 -05:00",
        ),
    ] {
        assert_eq!(times(&add(new.clone())), expected, "{new}");
    }
    for (new, why) in [
        (json!({}), "give `at`"),
        (json!({ "at": "2020-01-01 9:00" }), "in the past"),
        (json!({ "at": "03-04-05 9:00" }), "not a time"),
        (json!({ "at": "2090-02-30 9:00" }), "not a time"),
        (json!({ "at": "+262142-12-31 23:00 +00", "zone": "Asia/Tokyo" }), "not a time"),
        (json!({ "in": "999999999y" }), "length of time"),
        (json!({ "every": "5s" }), "once a minute"),
        (json!({ "every": "1 month" }), "differ in length"),
        (json!({ "cron": "0 9 30 2 *" }), "never comes"),
        (json!({ "cron": "* * * * * *" }), "not a cron pattern"),
    ] {
        assert!(add(new.clone())["message"].as_str().unwrap().contains(why), "{new}");
    }

    let [travels, stays, once] =
        [json!({ "every": "2w" }), json!({ "every": "2w", "zone": "America/New_York" }), json!({})].map(
            |mut new| {
                new["at"] = "2090-01-02 9am".into();
                add(new)["id"].clone()
            },
        );
    assert_eq!(move_to(json!({ "zone": "auto" })), "Europe/Lisbon");
    let all = roost.http("GET", "schedules", json!({})).1;
    let next =
        |id| times(all.as_array().unwrap().iter().find(|known| known["id"] == id).unwrap())[..18].to_owned();
    assert_eq!(
        [travels, stays, once].map(next),
        ["01-02 09:00 +00:00", "01-02 09:00 -05:00", "01-02 14:00 +00:00"]
    );
}

#[test]
fn each_firing_wakes_the_assistant_once() {
    let mut roost = Roost::start("gvisor");
    roost.model(crate::support::model::KEY);
    let woken = |roost: &Roost, text: &str| -> Vec<String> {
        let entries = roost.http("GET", "conversations/assistant/entries", json!({})).1;
        let messages = entries.as_array().into_iter().flatten().filter(|entry| entry["source"] == "schedule");
        messages
            .map(|entry| entry["text"].as_str().unwrap().to_owned())
            .filter(|told| told.starts_with(text))
            .collect()
    };
    let add =
        |options| serde_json::from_str::<Value>(&roost.ok(&format!("tools schedule add {options}"))).unwrap();
    let cancelled = add("Cancelled --in 1h");
    roost.ok(&format!("tools schedule cancel {}", cancelled["id"].as_str().unwrap()));
    add("Hourly --every 1h");
    add("Kettle --in 1s");
    eventually("it has fired, and is gone", || {
        (!roost.ok("tools schedule list").contains("Kettle")).then_some(())
    });
    assert_eq!(woken(&roost, "Kettle").len(), 1);

    // First as after a day's downtime, and then as after a crash before the schedule had moved on.
    let missed = roost_api::now() - 24 * 3600;
    for _ in 0..2 {
        roost.signal(Signal::KILL);
        roost.sql(&format!("UPDATE schedules SET next_at = {missed}"));
        roost.up();
        let next = || roost.http("GET", "schedules", json!({})).1[0]["next_at"].as_u64().unwrap();
        eventually("it has moved on", || (next() > roost_api::now()).then_some(()));
        let told = woken(&roost, "Hourly");
        assert!(told.len() == 1 && told[0].contains("It is late"), "{told:?}");
    }
    assert_eq!(woken(&roost, "").len(), 2);
}
