use axum::Json;
use axum::extract::State;
use roost_api::conversation::{
    Committed, Diff, NewCommit, NewPullRequest, NewPush, PullRequest, Pushed, Stored, Undo,
};

use crate::conversation::Workspace;
use crate::db::User;
use crate::http::extract::{Answer, Given, Theirs};
use crate::http::{Routes, Shared, table};

pub fn routes() -> Routes {
    table! {
        GET "/conversations/{conversation}/changes" => changes, "Read how the files have changed";
        POST "/conversations/{conversation}/commit" => commit, "Commit every change as the user";
        POST "/conversations/{conversation}/push" => push, "Push the branch";
        POST "/conversations/{conversation}/pull-request" => pull_request, "Push the branch, and open a pull request on GitHub";
        POST "/conversations/{conversation}/undo" => undo, "Put the files back to before a turn";
    }
}

async fn changes(State(app): Shared, Theirs(conversation): Theirs) -> Answer<Json<Diff>> {
    Ok(Json(Workspace::new(app, &conversation)?.changes().await?))
}

async fn commit(
    State(app): Shared,
    user: User,
    Theirs(conversation): Theirs,
    Given(new): Given<NewCommit>,
) -> Answer<Json<Committed>> {
    let author = app.db.author(&user).await?;
    Ok(Json(Committed { commit: Workspace::new(app, &conversation)?.commit(&author, new.message).await? }))
}

async fn push(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Given(new): Given<NewPush>,
) -> Answer<Json<Pushed>> {
    Ok(Json(Pushed { branch: Workspace::new(app, &conversation)?.push(new.branch.as_deref(), None).await? }))
}

async fn pull_request(
    State(app): Shared,
    user: User,
    Theirs(conversation): Theirs,
    Given(new): Given<NewPullRequest>,
) -> Answer<Json<PullRequest>> {
    Ok(Json(PullRequest { url: Workspace::new(app, &conversation)?.pull_request(&user, new).await? }))
}

async fn undo(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Given(undo): Given<Undo>,
) -> Answer<Json<Stored>> {
    Ok(Json(Stored { seq: Workspace::new(app, &conversation)?.undo(undo.message).await? }))
}
