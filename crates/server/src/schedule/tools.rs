use std::sync::Arc;

use roost_tools::{Action, Call, Effect, Namespace, Output, Role};
use roost_wire::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::NewSchedule;
use crate::App;
use crate::db::User;
use crate::tools::{Nothing, bind};

#[derive(Deserialize, JsonSchema)]
struct Cancel {
    id: String,
}

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    let about = "Have the main agent woken with a text, once or repeatedly\n\
        Times are on the user's clock. Check `upcoming` in the answer.";
    let actions = vec![
        Action::new("add", about, Effect::Changes, bind(app, user, add))
            .positional(&["text"])
            .only(Role::Main),
        Action::new("list", "List the schedules, the soonest first", Effect::Reads, bind(app, user, list)),
        Action::new("cancel", "Cancel a schedule", Effect::Changes, bind(app, user, cancel))
            .positional(&["id"])
            .only(Role::Main),
    ];
    Ok(vec![Namespace::new("schedule", "Reminders and repeating jobs", actions)])
}

async fn add(app: Arc<App>, user: User, call: Call, new: NewSchedule) -> Result<Output> {
    Output::json(app.add_schedule(&user, &call.id, new).await?)
}

async fn list(app: Arc<App>, user: User, _: Call, _: Nothing) -> Result<Output> {
    Output::json(app.list_schedules(&user).await?)
}

async fn cancel(app: Arc<App>, user: User, _: Call, Cancel { id }: Cancel) -> Result<Output> {
    app.cancel_schedule(&user, &id).await.map(|()| Output::text("Cancelled."))
}
