//! Each manager's export, in the layout that it writes.

use std::io::Write;

use super::*;

const PASSWORD: &str = " pä,ss\"word;";

fn shop(name: &str, totp: &str, notes: &str, folder: &str) -> Item {
    let (urls, username, password) =
        (vec!["https://shop.example.com/".into()], "customer".into(), PASSWORD.into());
    let [name, totp, notes, folder] = [name, totp, notes, folder].map(str::to_owned);
    Item { name, urls, username, password, totp, notes, folder, ..Item::default() }
}

fn card(cvc: &str, notes: &str) -> Item {
    let [name, holder, number, expiry, cvc, notes] =
        ["Visa", "Card Holder", NUMBER, "03/2031", cvc, notes].map(str::to_owned);
    Item { kind: ItemKind::Card, name, holder, number, expiry, cvc, notes, ..Item::default() }
}

fn note(name: &str, notes: &str) -> Item {
    Item { kind: ItemKind::Note, name: name.into(), notes: notes.into(), ..Item::default() }
}

fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Also that a second import changes nothing.
#[track_caller]
fn reads(export: impl AsRef<[u8]>, source: &str, expected: &[Item]) -> ImportReport {
    let mut vault = Vault::default();
    let (first, second) = (import(&mut vault, &export), import(&mut vault, &export));
    assert_eq!((&*first.source, &items(&vault)[..]), (source, expected), "{first:?}");
    assert_eq!((second.added, second.updated, second.unchanged), (0, 0, expected.len()));
    first
}

fn spelled(table: &str) -> String {
    let table = table.replace("<url>", "https://shop.example.com/").replace("<seed>", SEED);
    table.replace("<login>", "customer,\" pä,ss\"\"word;\"")
}

#[test]
fn every_manager_s_csv_is_read() {
    let full = || shop("Shop", SEED, "one\ntwo", "Home");
    let bitwarden =
        "folder,favorite,type,name,notes,fields,reprompt,login_uri,login_username,login_password,login_totp
Home,1,login,Shop,one,two,0,\"<url>,https://example.net/?a=1,b.example,example.org\",<login>,<seed>
,,note,Safe,Behind the picture,,0,,,,";
    let urls = vec![full().urls.remove(0), "https://example.net/?a=1,b.example,example.org".into()];
    reads(spelled(bitwarden), "Bitwarden", &[Item { urls, ..full() }, note("Safe", "Behind the picture")]);
    let one_password = "Title,Url,Username,Password,OTPAuth,Favorite,Archived,Tags,Notes
Shop,<url>,<login>,<seed>,false,false,Home,\"one\ntwo\"\n";
    reads(spelled(one_password), "1Password", &[full()]);
    let chrome = "name,url,username,password,note\nShop,<url>,<login>\n";
    reads(spelled(chrome), "Chrome", &[shop("Shop", "", "", "")]);
    let firefox = r#""url","username","password","httpRealm","formActionOrigin","guid","timeCreated","timeLastUsed","timePasswordChanged"
"<url>",<login>,,"<url>","{0b7c}","1700000000000","1700000000000","1700000000000""#;
    reads(spelled(firefox), "Firefox", &[shop("shop.example.com", "", "", "")]);
    let safari = "Title,URL,Username,Password,Notes,OTPAuth\nShop,<url>,<login>,one,<seed>\n";
    reads(spelled(safari), "Safari", &[shop("Shop", SEED, "one", "")]);
    let last_pass = "url,username,password,totp,extra,name,grouping,fav
<url>,<login>,<seed>,\"one\ntwo\",Shop,Home,0
http://sn,,,,Behind the picture,Safe,,0
http://sn,,,,\"NoteType:Credit Card\nLanguage:en-US\nName on Card:Card Holder\nType:\nNumber:4242424242424242
Security Code:012\nStart Date:,\nExpiration Date:March,2031\nNotes:For: food\",Visa,,0\n";
    reads(
        spelled(last_pass),
        "LastPass",
        &[full(), note("Safe", "Behind the picture"), card("012", "For: food")],
    );
    let keepass = r#""Group","Title","Username","Password","URL","Notes","TOTP","Icon","Last Modified","Created"
"Root/Home","Shop",<login>,"<url>","one
two","<seed>","0","2027-01-01T09:00:00Z","2027-01-01T09:00:00Z"
"Root/Recycle Bin","Old",<login>,"<url>","","","0","","""#;
    assert_rows(&reads(spelled(keepass), "KeePassXC", &[full()]).skipped, &[("line 4", "trash")]);
}

#[test]
fn bitwarden_s_json_is_read() {
    let uris = json!([{ "match": 1, "uri": "https://shop.example.com/" }, { "match": 5, "uri": "https://example.net" }]);
    let login = json!({ "uris": uris, "username": "customer", "password": PASSWORD, "totp": SEED, "fido2Credentials": [{}] });
    let export = json!({ "encrypted": false, "folders": [{ "id": "f1", "name": "Home" }], "items": [
        { "type": 1, "name": "Shop", "folderId": "f1", "notes": null, "login": login,
          "fields": [{ "name": "PIN", "value": "1234", "type": 1 }] },
        { "type": 3, "name": "Visa", "card": {
            "cardholderName": "Card Holder", "number": NUMBER, "expMonth": "3", "expYear": "2031", "code": "012" } },
        { "type": 4, "name": "Passport", "identity": { "passportNumber": "X1", "phone": null } },
        { "type": 1, "name": "Old", "login": login, "deletedDate": "2027-01-01T09:00:00Z" },
    ] });
    let shop = Item { exact: true, ..shop("Shop", SEED, "Address: https://example.net\nPIN: 1234", "Home") };
    let report = reads(
        export.to_string(),
        "Bitwarden",
        &[shop, card("012", ""), note("Passport", "passportNumber: X1")],
    );
    assert_rows(&report.skipped, &[("item 4", "trash")]);
    assert_rows(&report.warnings, &[("item 1", "passkey")]);
}

#[test]
fn the_archives_of_1password_and_safari_are_read() {
    let field = |id, value| json!({ "title": "", "id": id, "value": value });
    let items = json!([
        { "categoryUuid": "001", "state": "active", "overview": { "title": "Shop", "url": "https://shop.example.com/",
            "urls": [{ "label": "", "url": "https://shop.example.com/" }] },
          "details": { "notesPlain": "one", "loginFields": [
                { "designation": "username", "value": "customer" }, { "designation": "password", "value": PASSWORD }],
            "sections": [{ "fields": [field("TOTP_1", json!({ "totp": SEED })), field("scan", json!({ "file": {} }))] }] } },
        { "categoryUuid": "002", "overview": { "title": "Visa" }, "details": { "sections": [{ "fields": [
            field("cardholder", json!({ "string": "Card Holder" })), field("ccnum", json!({ "creditCardNumber": NUMBER })),
            field("cvv", json!({ "concealed": "012" })), field("expiry", json!({ "monthYear": 203103 })),
            field("pin", json!({ "concealed": "9876" }))] }] } },
    ]);
    let data =
        json!({ "accounts": [{ "vaults": [{ "attrs": { "name": "Home" }, "items": items }] }] }).to_string();
    let archive = zipped(&[
        ("export.attributes", "{}"),
        ("export.data", &data),
        ("files/1__a.csv", "name,password\na,b"),
    ]);
    let expected =
        [shop("Shop", SEED, "one", "Home"), Item { folder: "Home".into(), ..card("012", "pin: 9876") }];
    assert_rows(&reads(archive, "1Password", &expected).warnings, &[("item 1", "attachments")]);

    let cards = json!({ "payment_cards": [{ "card_name": "Visa", "cardholder_name": "Card Holder",
        "card_number": NUMBER, "card_expiration_month": 3, "card_expiration_year": 2031 }] });
    let logins = spelled("Title,URL,Username,Password,Notes,OTPAuth\nShop,<url>,<login>,,\n");
    let files = [
        ("Passwörter.csv", &*logins),
        ("Verlauf.json", r#"{"history":[]}"#),
        ("Karten.json", &cards.to_string()),
    ];
    reads(zipped(&files), "Safari", &[shop("Shop", "", "", ""), card("", "")]);
}

#[test]
fn keepass_s_xml_is_read() {
    let entry = |title: &str, more: &str| {
        let fields = [
            ("Title", title),
            ("UserName", "customer"),
            ("Password", " pä,ss&quot;word;"),
            ("URL", "<url>"),
            ("otp", SEED),
        ];
        let fields =
            fields.map(|(key, value)| format!("<String><Key>{key}</Key><Value>{value}</Value></String>"));
        spelled(&format!("<Entry>{}{more}</Entry>", fields.concat()))
    };
    let history = format!(
        "<String><Key>PIN</Key><Value>12</Value></String><History>{}</History>",
        entry("Earlier", "")
    );
    let xml = format!(
        "<?xml version=\"1.0\"?><KeePassFile><Meta><RecycleBinUUID>bin</RecycleBinUUID></Meta><Root><Group><Name>Root</Name>
        <Group><Name>Home</Name>{}</Group><Group><UUID>bin</UUID><Group>{}</Group></Group></Group></Root></KeePassFile>",
        entry("Shop", &history),
        entry("Old", "")
    );
    assert_rows(
        &reads(xml, "KeePassXC", &[shop("Shop", SEED, "PIN: 12", "Home")]).skipped,
        &[("entry 2", "trash")],
    );
}

#[test]
fn what_is_no_export_is_refused_with_its_cause() {
    let cases: [(&[u8], _); 9] = [
        (b"", "not a password manager's"),
        (b"date,amount\n2027-01-01,3\n", "not a password manager's"),
        (b"{\"other\": 1}", "not a password manager's"),
        (b"{\"encrypted\": true, \"data\": \"2.x\"}", "encrypted"),
        (b"{\"items\": [{\"name\": \"cut", "cut short"),
        (b"<KeePassFile><Root>", "cut short"),
        (b"\x03\xd9\xa2\x9a....", "encrypted database"),
        (b"PK\x03\x04cut", "cannot be read"),
        (&zipped(&[("[Content_Types].xml", "")]), "spreadsheet"),
    ];
    for (bytes, words) in cases {
        let error = Import::read(bytes).err().unwrap();
        assert!(error.kind == roost_wire::Kind::Invalid && error.message.contains(words), "{error:?}");
    }
}
