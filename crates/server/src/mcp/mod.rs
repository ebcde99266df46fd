//! The registry of tools, served over MCP: to users at `/v1/mcp`, and to computers at the door.
//!
//! It keeps no session, so a restart loses nothing, and each request is judged by its own credential.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ResourceContents, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use roost_tools::{Access, Command, Effect, File, Namespace, Output, Registry};
use roost_wire::{Error, Result};

use crate::App;
use crate::access::Caller;
use crate::door::Inside;
use crate::http::{MAX_JSON, Routes, Shared};
use crate::tools::Source;

/// The most that models' APIs take, less the prefix that a client puts in front.
const MAX_NAME: usize = 52;

pub fn routes() -> Routes {
    Routes::new().route(
        "/mcp",
        any(async |State(app): Shared, caller: Caller, request| serve(app, caller.into(), request).await),
    )
}

pub fn inside_routes() -> Router<Arc<App>> {
    let inside = async |State(app): Shared, inside: Inside, request| serve(app, inside.into(), request).await;
    Router::new().route("/mcp", any(inside))
}

async fn serve(app: Arc<App>, source: Source, request: Request) -> Response {
    // Hosts and origins were checked with the credential. An answer is a stream, whose comments keep it
    // open while a call waits for approval.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_JSON);
    let handler = move || Ok(Handler { app: Arc::clone(&app), source: source.clone() });
    StreamableHttpService::new(handler, Arc::new(NeverSessionManager::default()), config)
        .handle(request)
        .await
        .into_response()
}

struct Handler {
    app: Arc<App>,
    source: Source,
}

impl Handler {
    async fn tools(&self) -> Result<Vec<Tool>> {
        let (registry, caller) =
            (self.app.registry(&self.source.user()).await?, self.app.tool_caller(&self.source).await?);
        let tool = |(name, Command { action, .. }): (String, Command)| {
            let hints = ToolAnnotations::new()
                .read_only(action.effect == Effect::Reads)
                .destructive(action.effect.needs_consent());
            let schema = action.schema.json.as_object().cloned().unwrap_or_default();
            Tool::new(name, action.about.clone(), schema).annotate(hints)
        };
        Ok(named(&registry)
            .filter(|(_, command)| command.access(&caller.rights) == Access::Executable)
            .map(tool)
            .collect())
    }

    async fn call(&self, request: CallToolRequestParams) -> Result<Output> {
        let registry = self.app.registry(&self.source.user()).await?;
        let path =
            named(&registry).find(|(name, _)| *name == request.name).map(|(_, command)| command.path());
        let path = path
            .ok_or_else(|| Error::not_found(format_args!("there is no tool named {:.80}", request.name)))?;
        self.app.run_tool(self.source.clone(), path, request.arguments.unwrap_or_default().into()).await
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("roost", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.tools()
            .await
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(error.message, None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResponse::Complete(match self.call(request).await {
            Ok(output) => {
                let text = Some(output.printed()).filter(|text| !text.is_empty()).map(ContentBlock::text);
                CallToolResult::success(text.into_iter().chain(output.files.iter().map(block)).collect())
            }
            Err(Error { message, hint, .. }) => {
                let hint = hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
                CallToolResult::error(vec![ContentBlock::text(message + &hint)])
            }
        }))
    }
}

/// `mail send` is `mail_send`. A name that would be too long, or is not the only one, ends in a hash.
fn named(registry: &Registry) -> impl Iterator<Item = (String, Command<'_>)> {
    let all =
        || registry.namespaces().flat_map(Namespace::commands).map(|it| (it.path().replace(' ', "_"), it));
    let mut counts = HashMap::<_, usize>::new();
    all().for_each(|(name, _)| *counts.entry(name).or_default() += 1);
    all().map(move |(name, command)| {
        if name.len() <= MAX_NAME && counts[&name] == 1 {
            return (name, command);
        }
        (format!("{name:.*}_{:.8}", MAX_NAME - 9, roost_wire::sha256(command.path())), command)
    })
}

fn block(File { name, bytes }: &File) -> ContentBlock {
    let data = BASE64_STANDARD.encode(bytes);
    match name.rsplit('.').next().unwrap_or_default() {
        kind @ ("png" | "jpeg" | "gif" | "webp") => ContentBlock::image(data, format!("image/{kind}")),
        "jpg" => ContentBlock::image(data, "image/jpeg"),
        "wav" => ContentBlock::audio(data, "audio/wav"),
        _ => {
            let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
            ContentBlock::resource(ResourceContents::blob(data, format!("roost:{name}")))
        }
    }
}
