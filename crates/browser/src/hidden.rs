//! A hidden tab, through which storage and downloads are reached.
//!
//! An origin's storage is open only to a page of that origin, so the tab shows an empty one that we serve.

use base64::prelude::{BASE64_STANDARD, Engine};
use roost_wire::{Error, Result};
use serde_json::{Value, json};

use crate::Browser;
use crate::devtools::{ROOT, text};
use crate::events::MAX_FILE;

pub const EMPTY_PATH: &str = "/.roost-storage";
/// Without an icon of its own, the browser would ask the site for one.
const EMPTY_PAGE: &str = r#"<link rel="icon" href="data:,"><input type="file">"#;

impl Browser {
    pub(crate) fn serve_empty_page(&self, id: &Value) {
        let headers = [json!({ "name": "Content-Type", "value": "text/html" })];
        let body = BASE64_STANDARD.encode(EMPTY_PAGE);
        let page = json!({ "requestId": id, "responseCode": 200, "responseHeaders": headers, "body": body });
        self.0.devtools.tell(ROOT, "Fetch.fulfillRequest", page);
    }

    pub(crate) async fn read_download(&self, id: &str) -> Result<Vec<u8>> {
        let _using = self.0.storage.using.lock().await;
        // No site's process is given the file.
        let field = self.on_origin("https://roost.invalid", "document.querySelector('input')").await?;
        let files =
            json!({ "files": [format!("{}/{id}", self.download_folder())], "objectId": field["objectId"] });
        self.ask_hidden("DOM.setFileInputFiles", files).await?;
        let file = self.evaluate_hidden("document.querySelector('input').files[0]").await?;
        self.read_blob(&file, MAX_FILE).await
    }

    pub(crate) async fn open_hidden_tab(&self) -> Result<()> {
        let hidden = json!({ "url": "about:blank", "browserContextId": self.context(), "hidden": true, "background": true });
        let made = self.ask_root("Target.createTarget", hidden).await?;
        let attached = self
            .ask_root("Target.attachToTarget", json!({ "targetId": made["targetId"], "flatten": true }))
            .await?;
        *self.0.storage.hidden.lock() = text(&attached["sessionId"]).to_owned();
        self.ask_hidden("Network.enable", json!({})).await?;
        self.ask_hidden("Network.setBypassServiceWorker", json!({ "bypass": true })).await.map(drop)
    }

    pub(crate) async fn on_origin(&self, origin: &str, expression: &str) -> Result<Value> {
        self.ask_hidden("Page.navigate", json!({ "url": format!("{origin}{EMPTY_PATH}") })).await?;
        let check = format!("if (origin !== {}) throw new Error('redirected');", Value::from(origin));
        let parsed = "new Promise((go) => document.readyState === 'loading' ? addEventListener('DOMContentLoaded', go) : go())";
        self.evaluate_hidden(&format!(
            "{check} {{ {} }} {parsed}.then(() => {expression})",
            include_str!("storage.js")
        ))
        .await
    }

    async fn evaluate_hidden(&self, expression: &str) -> Result<Value> {
        let answer = self
            .ask_hidden("Runtime.evaluate", json!({ "expression": expression, "awaitPromise": true }))
            .await?;
        match answer.get("exceptionDetails") {
            Some(thrown) => {
                Err(Error::failed(format_args!("{:.80}", text(&thrown["exception"]["className"]))))
            }
            None => Ok(answer["result"].clone()),
        }
    }

    pub(crate) async fn read_blob(&self, blob: &Value, most: usize) -> Result<Vec<u8>> {
        let found = self.ask_hidden("IO.resolveBlob", json!({ "objectId": blob["objectId"] })).await?;
        let session = self.0.storage.hidden.lock().clone();
        self.0.devtools.drain(&session, &format!("blob:{}", text(&found["uuid"])), most).await
    }

    pub(crate) async fn ask_hidden(&self, method: &str, params: Value) -> Result<Value> {
        let session = self.0.storage.hidden.lock().clone();
        self.0.devtools.ask(&session, method, params).await
    }
}
