//! The site that every browser of these benchmarks visits.

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::response::Html;
use axum::routing::get;

const LOGIN: &str = "session=made-up-0123456789abcdef";
const SIGN_IN: &str = "<script>localStorage.token = 'and stored'</script>";
const ACCOUNT: &str = "<p>Signed in <script>document.write(localStorage.token)</script>";
/// Each row has 10 elements.
const ROWS: [(&str, usize); 2] = [("/small", 5), ("/large", 1000)];

/// A click on its first button shows in the next snapshot.
fn list(rows: usize) -> String {
    let row = |number| {
        format!(
            "<tr><td><input type=checkbox aria-label='Choose {number}'><td><a href=/item/{number}>Item {number}</a>\
            <td>In stock, <b>ships</b> soon<td>${number}.50<td><button>Compare</button>"
        )
    };
    format!(
        "<!doctype html><title>Goods</title><nav><a href=/>Home</a> <a href=/account>Account</a></nav><main>\
        <h1>Goods</h1><label>Search <input type=search></label><button onclick='count.textContent++'>Add</button>\
        <p id=count>7000</p><table>{}</table></main>",
        (0..rows).map(row).collect::<String>()
    )
}

pub fn router() -> Router {
    let sign_in = async || ([(SET_COOKIE, format!("{LOGIN}; HttpOnly; Secure"))], Html(SIGN_IN));
    let account = async |headers: HeaderMap| {
        Html(if headers.get(COOKIE).is_some_and(|cookie| cookie == LOGIN) {
            ACCOUNT
        } else {
            "<p>Who are you?"
        })
    };
    let router = Router::new().route("/login", get(sign_in)).route("/account", get(account));
    ROWS.into_iter()
        .fold(router, |router, (path, rows)| router.route(path, get(async move || Html(list(rows)))))
}
