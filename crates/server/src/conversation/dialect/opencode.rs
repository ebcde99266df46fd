//! How to start OpenCode, which speaks the Agent Client Protocol itself.

use roost_api::conversation::SKILLS;
use roost_api::gateway::Api;
use roost_wire::guest::{Command, MOUNTS};
use serde_json::json;

use crate::conversation::agents::{ATTACHMENTS, KEY, Setting};

/// Without the folder and the file it installs a library for plugins from npm at each start.
/// Without the password, any page in the computer could drive it through its port.
const START: &str = r#"own=$HOME/.config/opencode
    [ -d "$own/node_modules" ] || {
        mkdir -p "$own/node_modules"
        echo '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}' >"$own/package-lock.json"
    }
    OPENCODE_SERVER_PASSWORD=$ROOST_MODEL_KEY exec "$0" acp"#;

pub fn command(setting: &Setting) -> Command {
    let model = &setting.model;
    let is_hosted = model.url.host_str() == Some(model.api.host());
    let mut provider = json!({ "options": { "apiKey": format!("{{env:{KEY}}}") } });
    let mut name = model.api.to_string();
    if let Some(id) = &model.model {
        let modalities = json!({ "input": ["text", "image"], "output": ["text"] });
        provider["models"] = json!({ id: { "modalities": modalities } });
        // Other servers with OpenAI's API have chat completions, but not always responses.
        if model.api == Api::OpenAi && !is_hosted {
            name = "roost".into();
            provider["npm"] = json!("@ai-sdk/openai-compatible");
            provider["options"]["baseURL"] = json!(format!("https://{}/v1", model.api.host()));
        }
    }
    let readable =
        |rest| json!({ "*": rest, format!("{SKILLS}/*"): "allow", format!("{ATTACHMENTS}/*"): "allow" });
    // Its protocol drops what a subagent asks, which then waits for ever. So only one that reads is offered.
    let explorer = json!({
        "bash": "deny", "edit": "deny", "webfetch": "deny", "doom_loop": "deny",
        "read": { "*": "allow", "*.env": "deny", "*.env.*": "deny" },
        "external_directory": readable("deny"),
    });
    let mut config = json!({
        "enabled_providers": [name],
        "provider": { &name: provider },
        "permission": {
            "bash": "ask",
            "edit": "ask",
            "webfetch": "ask",
            "external_directory": readable("ask"),
            "task": { "*": "deny", "explore": "allow" },
        },
        "experimental": { "continue_loop_on_deny": true },
        "plugin": [format!("file://{MOUNTS}/opencode/roost.js")],
        "skills": { "paths": [SKILLS] },
        // roost names conversations and takes snapshots itself.
        "agent": { "title": { "disable": true }, "explore": { "permission": explorer } },
        "snapshot": false,
        "share": "disabled",
    });
    if let Some(id) = &model.model {
        config["model"] = json!(format!("{name}/{id}"));
    }
    let env = [
        ("OPENCODE_CONFIG_CONTENT", &*config.to_string()),
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("OPENCODE_ENABLE_QUESTION_TOOL", "1"),
    ];
    super::command(&["/bin/sh", "-c", START, &format!("{MOUNTS}/opencode/bin/opencode")], &env)
}
