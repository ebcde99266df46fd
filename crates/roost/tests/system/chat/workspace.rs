//! Diffs and undoing, in a folder that is no git repository.

use serde_json::{Value, json};

use crate::support::Roost;

/// Each file as `STATUS PATH +ADDED -REMOVED`.
pub fn summary(changes: &Value) -> Vec<String> {
    let line = |file: &Value| {
        let [status, path] = ["status", "path"].map(|field| file[field].as_str().unwrap());
        format!("{status} {path} +{} -{}", file["added"], file["removed"])
    };
    changes["files"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_turn_is_shown_as_a_diff_and_undone_exactly() {
    let (roost, _) = Roost::talking(json!({ "mode": "never" }));
    let before = r#"seq 20 > moved; printf 'a\r\nb\r\n' > dos; echo '* text=auto' > .gitattributes; echo t > kind; echo x > tool
        mkdir -p inner/deep; cd inner; git init -q; echo .env > .gitignore; echo secret > .env; echo 1 > code
        git add .; git commit -qm start; cd deep; git init -q; echo 2 > code"#;
    roost.sh("main", before);
    let fingerprint =
        r"find * -name .git -prune -o -printf '%p %y %m %l\n' -type f -exec md5sum {} \; | sort";
    let original = roost.sh("main", fingerprint);
    assert_eq!(roost.main("GET", "/changes", json!(null))["files"], json!([]));

    let first = r#"run mv moved 'new "name"'; echo c >> dos; ln -sf dos kind; chmod +x tool; printf '\0' > $'<b>\nin'; \
        rm -rf inner/.git inner/.gitignore inner/code; echo 'diff --git a b' >> inner/deep/code; mkdir -p a/b; seq 99999 > a/b/long"#;
    roost.chat("", &first.replace("\\\n", "")).ok();
    let changes = roost.main("GET", "/changes", json!(null));
    let expected = [
        "added <b>\nin +0 -0",
        "added a/b/long +99999 -0",
        "modified dos +1 -0",
        "added inner/.env +1 -0",
        "deleted inner/.gitignore +0 -1",
        "deleted inner/code +0 -1",
        "modified inner/deep/code +1 -0",
        "modified kind +1 -1",
        "renamed new \"name\" +0 -0",
        "modified tool +0 -0",
    ];
    assert_eq!(summary(&changes), expected);
    let files = &changes["files"];
    assert_eq!([&files[0]["binary"], &files[1]["truncated"], &files[2]["truncated"]], [true, true, false]);
    assert_eq!(
        [&files[6]["patch"], &files[8]["old_path"], &files[9]["patch"]],
        ["@@ -1 +1,2 @@\n 2\n+diff --git a b\n", "moved", ""]
    );

    let between = roost.sh("main", fingerprint);
    let second = roost.post("2", "run rm -rf a; echo later > later\nhang");
    roost.nth_entry("tool_result", 1);
    assert_eq!(roost.http("POST", "conversations/main/undo", json!({ "message": 1 })).0, 409);
    roost.main("POST", "/stop", json!(null));
    roost.nth_entry("turn_ended", 1);
    roost.ok("stop main");
    roost.main("POST", "/undo", json!({ "message": second }));
    assert_eq!(roost.sh("main", fingerprint), between);
    roost.main("POST", "/undo", json!({ "message": 1 }));
    assert_eq!(roost.sh("main", fingerprint), original);
    assert_eq!(roost.main("GET", "/changes", json!(null))["files"], json!([]));
    assert_eq!(roost.entries("undone").len(), 2);
}
