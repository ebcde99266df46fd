//! Requests that race for one profile.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{DRAFTS, NOTES, kept};
use crate::support::{Ran, Roost, eventually, scaled};

fn id(lease: &Value) -> &str {
    lease["id"].as_str().unwrap()
}

pub fn twenty_race_for_five(roost: &Roost) {
    let acquire = |_| roost.spawn(&format!("tools cloud_browser_scheduler acquire {NOTES} --wait 2h"), &[]);
    let (racers, total) = ((0..20).map(acquire).collect::<Vec<_>>(), Cell::new(20));
    // Every look checks the limits. It returns the active leases, the writer first, and the queued ones.
    let settled = || {
        eventually("five are active and the rest wait", || {
            let (queued, mut held): (Vec<_>, Vec<_>) =
                roost.leases().into_iter().partition(|lease| lease["state"] == "queued");
            held.sort_by_key(|lease| lease["writes"] == false);
            assert!(
                held.len() <= 5 && held.get(1).is_none_or(|second| second["writes"] == false),
                "{held:?}"
            );
            assert!(roost.browser_folders().len() <= 5);
            let is_settled = held.len() + queued.len() == total.get()
                && held.iter().all(|lease| lease["state"] == "active");
            is_settled.then_some((held, queued))
        })
    };
    let release = |lease: &Value| {
        roost.ok(&format!("browser release {}", id(lease)));
        total.set(total.get() - 1);
    };
    let leave =
        |lease: &Value, word| kept(|words| roost.browse(&format!("{words} --lease {}", id(lease))), word);

    let (held, queued) = settled();
    assert_eq!((held.len(), &held[0]["writes"]), (5, &json!(true)));
    roost.browse("read").fails(&["several leases"]);
    roost.run("tools cloud_browser_scheduler acquire --wait 1s").fails(&["no such lease free"]);
    leave(&held[0], "new");
    let reader = format!("--lease {}", id(&held[1]));
    roost.ok(&format!("tools cloud_browser_scheduler extend {reader} --site {DRAFTS}"));
    roost.browse(&format!("navigate {DRAFTS}/?lost {reader}")).ok();
    release(&held[0]);
    let next = settled().0.remove(0);
    assert_eq!((id(&next), leave(&next, "")), (id(&queued[0]), "new/new/new".into()));

    let served = scaled(6, 20);
    for _ in 6..served {
        release(&settled().0[0]);
    }
    let (held, queued) = settled();
    queued.iter().chain(&held).for_each(release);
    assert_eq!(racers.into_iter().map(Ran::of).filter(|ran| ran.code == 0).count(), served);
    assert!(!roost.ok("browser profiles").contains(DRAFTS), "a reader has saved");
}
