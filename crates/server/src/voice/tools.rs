//! `speak`, `transcribe` and `steer_voice_agent`.

use std::sync::Arc;

use roost_api::speech::Faculty;
use roost_tools::{Action, Call, Effect, File, Namespace, Output, Role};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Steer;
use super::services::unset;
use crate::App;
use crate::db::User;
use crate::tools::bind;

#[derive(Deserialize, JsonSchema)]
struct Speak {
    /// The words, exactly as they are to be said
    transcript: String,
    voice: Option<String>,
    /// Director's notes: the tone, pace or accent
    notes: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Transcribe {
    /// WAV, MP3, M4A, Ogg, FLAC or WebM
    recording: File,
}

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    let speech = app.speech(user).await?;
    let mut speaking = "Make a WAV file of speech from a transcript".to_owned();
    if let Some(service) = &speech.speaking {
        speaking += &format!("\nVoices, the default first: {}.", service.voices.join(", "));
        if service.computer.is_some() {
            speaking += " They cannot follow director's notes.";
        }
    }
    let steering = "Send an answer or context into the user's live voice conversation";
    let speak =
        Action::new("", &speaking, Effect::Changes, bind(app, user, speak)).positional(&["transcript"]);
    let transcribe =
        Action::new("", "Write down what is said in a recording", Effect::Reads, bind(app, user, transcribe));
    let steer = Action::new("", steering, Effect::Changes, bind(app, user, steer)).positional(&["answer"]);
    let [mute, deaf] = [(&speech.speaking, Faculty::Speaking), (&speech.hearing, Faculty::Hearing)].map(
        |(service, faculty)| {
            let Error { message, hint, .. } = unset(faculty);
            service.is_none().then(|| format!("{message}; {}", hint.unwrap_or_default()))
        },
    );
    let command = |name: &str, action: Action, unavailable| {
        let about = action.about.lines().next().unwrap_or_default().to_owned();
        Namespace { unavailable, ..Namespace::new(name, about, vec![action]) }
    };
    Ok(vec![
        command("speak", speak, mute.clone()),
        command("transcribe", transcribe.positional(&["recording"]), deaf.clone()),
        command("steer_voice_agent", steer.only(Role::Main), mute.or(deaf)),
    ])
}

async fn speak(
    app: Arc<App>,
    user: User,
    _: Call,
    Speak { transcript, voice, notes }: Speak,
) -> Result<Output> {
    let sound = app.speak(&user, &transcript, voice.as_deref(), notes.as_deref()).await?;
    Ok(Output::file("speech.wav", sound.file()))
}

async fn transcribe(
    app: Arc<App>,
    user: User,
    _: Call,
    Transcribe { recording }: Transcribe,
) -> Result<Output> {
    app.transcribe(&user, &recording.name, &recording.bytes).await.map(Output::text)
}

async fn steer(app: Arc<App>, user: User, _: Call, steer: Steer) -> Result<Output> {
    app.voices.calls.steer(&user, steer).map(|()| Output::text("The voice agent has it."))
}
