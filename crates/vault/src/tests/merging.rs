//! Importing into a vault that already has the account.

use super::*;

fn table(rows: &str) -> String {
    format!("name,url,username,password,note,totp\n{rows}")
}

fn counts(vault: &mut Vault, rows: &str) -> [usize; 3] {
    let report = import(vault, table(rows));
    [report.added, report.updated, report.unchanged]
}

#[test]
fn a_newer_password_replaces_the_old_and_a_stale_file_undoes_nothing() {
    let (mut vault, first) = (Vault::default(), "Shop,https://example.com/,me,first,one");
    assert_eq!(counts(&mut vault, first), [1, 0, 0]);
    let report =
        import(&mut vault, table(&format!("Renamed,https://example.com/login,ME,second,two,{SEED}")));
    assert_rows(&report.warnings, &[("line 2", "old one is kept")]);
    assert_eq!(counts(&mut vault, first), [0, 0, 1]);
    let other_seed = "Shop,https://example.com/,me,second,,MFRGGZDFMZTWQ2LK";
    assert_eq!([counts(&mut vault, other_seed), counts(&mut vault, other_seed)], [[0, 1, 0], [0, 0, 1]]);
    let Item { name, urls, password, old_passwords, totp, notes, .. } = items(&vault).remove(0);
    assert_eq!(
        [name, password, totp, notes],
        ["Shop", "second", SEED, "one\ntwo\nOther TOTP: MFRGGZDFMZTWQ2LK"]
    );
    assert_eq!((urls.len(), old_passwords), (2, vec!["first".to_owned()]));
}

#[test]
fn different_accounts_and_passwords_all_stay() {
    let rows =
        ["A,example.com,me,one", "A,example.com,me,two", "A,example.com,you,one", "A,b.example.com,me,one"];
    let mut vault = Vault::default();
    assert_eq!(counts(&mut vault, &rows.join("\n")), [4, 0, 0]);
    assert_eq!(counts(&mut vault, &rows.into_iter().rev().collect::<Vec<_>>().join("\n")), [0, 0, 4]);
}

#[test]
fn zeros_that_a_spreadsheet_dropped_are_kept_whichever_file_comes_first() {
    let files = ["Bank,example.com,0012,007", "Bank,example.com,12,7"];
    for order in [[0, 1], [1, 0]] {
        let mut vault = Vault::default();
        order.iter().for_each(|file| drop(import(&mut vault, table(files[*file]))));
        let logins: Vec<_> = items(&vault).into_iter().map(|item| item.username + &item.password).collect();
        assert_eq!(logins, ["0012007"]);
    }
}

#[test]
fn an_export_s_old_passwords_join_those_of_the_item() {
    let mut vault = Vault::default();
    counts(&mut vault, "Shop,example.com,me,now");
    let login = json!({ "uris": [{ "uri": "example.com" }], "username": "me", "password": "now" });
    let export = json!({ "items": [{ "login": login, "passwordHistory": [{ "password": "once" }] }] });
    let updated = [(); 2].map(|()| import(&mut vault, export.to_string()).updated);
    assert_eq!((updated, items(&vault).remove(0).old_passwords), ([1, 0], vec!["once".to_owned()]));
}
