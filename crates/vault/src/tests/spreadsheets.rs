//! Exports that have been through a spreadsheet, and roost's own, which may go there.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const CLEAN: &str = "name,url,username,password,note\nCafé,https://example.com/,me,\"a,b\"\"c\",\"one\ntwo\"\nOther,example.net,you,pw,\n";

#[test]
fn a_resaved_export_gives_the_same_items() {
    let clean = imported(CLEAN);
    assert_eq!((clean.0.len(), &*clean.0[0].password), (2, "a,b\"c"));
    let with = |delimiter: &str| CLEAN.replace(',', delimiter).replace(&format!("a{delimiter}b"), "a,b");
    let wide: Vec<_> = format!("\u{feff}{}", with("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let in_one_column = "\"name,url,username,password,note\";;\n\"Café,https://example.com/,me,\"\"a,b\"\"\"\"c\"\",\"\"one\ntwo\"\"\";;\nOther,example.net,you,pw,;;";
    let texts = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("sep=;\n{}", with(";")),
        format!("My passwords,,,,\n,,,,\n{CLEAN},,,,\n\n"),
        CLEAN.replace("name,url,username,password,note", "Name, URL ,User name,PASSWORD,Note,,"),
        CLEAN.replace("\nOther", "\nname,url,username,password,note\nOther"),
        in_one_column.to_owned(),
        CLEAN.replace('\n', "\r").replace("one\r", "one\n"),
    ];
    for export in texts.map(String::into_bytes).into_iter().chain([wide]) {
        assert_eq!(imported(&export), clean, "{}", String::from_utf8_lossy(&export));
    }
}

#[test]
fn each_row_that_is_beyond_repair_is_reported_and_the_rest_are_read() {
    let export = b"name;url;username;password;otpauth\r
Formula;a.example.com;me;#NAME?;\r
\r
Long;b.example.com;me;1,23457E+17;\r
Phone;c.example.com;4,91701E+12;hidden;\r
Old letters;d.example.com;me;hidd\xe9n;\r
Shifted;e.example.com;me;hid;den;x\r
Short;f.example.com\r
Empty;g.example.com;;;\r
Pin;h.example.com;me;42;not a seed!\r
Pin;h.example.com;me;42;not a seed!\r
App;android://x@com.example/;me;hidden;\r
Open;i.example.com;me;\"hidden;\r
Lost;j.example.com;me;hidden;\r\n";
    let (items, report) = imported(export);
    let skipped = [
        ("line 2", "formula of its password"),
        ("line 4", "its password"),
        ("line 5", "its username"),
        ("line 6", "UTF-8"),
        ("line 7", "more cells"),
        ("line 8", "ends before"),
        ("line 9", "no username"),
        ("line 11", "repeats line 10"),
        ("line 13", "never closed"),
    ];
    assert_rows(&report.skipped, &skipped);
    assert_rows(
        &report.warnings,
        &[("line 10", "seed"), ("line 10", "a number or a date"), ("line 12", "no web address")],
    );
    assert_eq!((items.len(), &*items[0].notes), (2, "TOTP: not a seed!"));
    assert!(!format!("{report:?}").contains("hid"));
}

#[test]
fn a_stray_quote_makes_no_password_a_name() {
    let export =
        "name,url,username,password\n\"A,a.example,me,hidden\n\"B\",b.example,me,hidden\nC,c.example,me,pw";
    let (items, report) = imported(export);
    assert_rows(&report.skipped, &[("line 2", "out of place")]);
    assert!(items.len() == 1 && !format!("{items:?} {report:?}").contains("hidden"));
}

fn any_item() -> impl Strategy<Value = Value> {
    let text =
        || prop_oneof!["[-=+@'\"\t\r\n ,;0-9aé]{0,8}", "TRUE|#NAME\\?|1\\.2E\\+11|007|Mar-31|http://sn"];
    let login = (text(), text(), text(), text(), text(), any::<bool>()).prop_map(|(name, folder, username, password, notes, exact)| {
        let urls = ["https://example.com/a,b", "example.net"];
        json!({ "name": name, "folder": folder, "username": username, "password": password, "notes": notes, "urls": urls, "exact": exact, "totp": SEED })
    });
    let card = text()
        .prop_map(|holder| json!({ "holder": holder, "number": NUMBER, "expiry": "03/31", "cvc": "012" }));
    prop_oneof![login, card, text().prop_map(|notes| json!({ "kind": "note", "notes": notes }))]
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_export_imports_again_whole_and_has_no_formula(all in prop::collection::vec(any_item(), 0..6)) {
        let mut vault = Vault::default();
        for fields in all {
            let Ok(added) = vault.add(changes(fields), 0) else { continue };
            if added.has_password {
                vault.change(&added.id, changes(json!({ "password": "=newer" })), 0).unwrap();
            }
        }
        let mut distinct = Vec::new();
        items(&vault).into_iter().for_each(|item| distinct.extend((!distinct.contains(&item)).then_some(item)));
        let [json, table] = [ExportFormat::Json, ExportFormat::Csv].map(|format| vault.export(format).unwrap());
        for export in [&json, &table] {
            prop_assert_eq!(&imported(export).0, &distinct);
            let again = import(&mut vault, export);
            prop_assert_eq!((again.added, again.updated), (0, 0));
        }
        for cell in csv::Reader::from_reader(&table[..]).records().flatten().collect::<Vec<_>>().iter().flatten() {
            prop_assert!(cell.chars().next().is_none_or(|first| first == '\'' || first.is_alphabetic()) && cell != "TRUE");
        }
    }

    #[test]
    fn no_text_makes_an_import_panic(rows in "[,;\"\r\n\u{feff}é a1']{0,60}") {
        let mut vault = Vault::default();
        let export = format!("\u{feff}\u{feff}name,url,username,password\n{rows}");
        prop_assert_eq!(import(&mut vault, &export).added, import(&mut vault, &export).unchanged);
    }
}
