//! What a first run on a terminal asks. It is all asked before the long preparation, which then
//! needs nobody.

use std::net::SocketAddr;

use roost_api::gateway::Api;
use roost_api::upstream::NewModel;
use roost_wire::{Context, Error, Result};

use crate::commands::terminal::{read_line, read_secret};
use crate::https::{Front, Settings, absolute};
use crate::output::Output;

/// Asks until an answer works. `listen` is where a proxy is to forward.
pub async fn address(listen: SocketAddr, output: Output) -> Result<(Settings, Front)> {
    loop {
        let settings = ask_address(listen)?;
        match output.waiting("checking", settings.open()).await {
            Ok(front) => return Ok((settings, front)),
            Err(error) => output.fail(&error),
        }
    }
}

fn ask_address(listen: SocketAddr) -> Result<Settings> {
    let ways = [
        "Tailscale         private, and needs no domain or open port",
        "A domain          with certificates from Let's Encrypt, on port 443",
        "My certificate    for a domain of mine",
        "A reverse proxy   such as nginx or Caddy, which I run",
        "Not yet           only this machine's browser",
    ];
    let (none, domain) = (Settings::default(), || ask("The domain, such as roost.example.com: ").map(Some));
    Ok(match choose("How will your phone reach this machine? It needs an HTTPS address.", &ways)? {
        1 => Settings { tailscale: true, ..none },
        2 => {
            eprintln!("Point the domain here, and *.DOMAIN too, for previews.");
            eprintln!("Going on accepts Let's Encrypt's terms: https://letsencrypt.org/repository/");
            Settings { domain: domain()?, ..none }
        }
        3 => {
            let file = |prompt| Ok::<_, Error>(absolute(&ask(prompt)?).ok());
            let (domain, cert) = (domain()?, absolute(&ask_for_text("The certificate chain's file: ")?)?);
            Settings { domain, cert: Some(cert), key: file("The key's file, if it is another: ")?, ..none }
        }
        4 => {
            eprintln!("Have it forward the domain, and *.DOMAIN for previews, to http://{listen}, with");
            eprintln!("WebSockets and the Host header unchanged. docs/phone/setup.md has an example.");
            Settings { domain: domain()?, proxy: true, ..none }
        }
        _ => Settings { local: true, ..none },
    })
}

pub fn service() -> Result<bool> {
    let ways = ["As a systemd service, which starts with the machine", "In this terminal"];
    Ok(choose("How should roost run?", &ways)? == 1)
}

pub fn model() -> Result<Option<NewModel>> {
    let api = match choose(
        "Whose API key will agents use? They never see it.",
        &["Anthropic", "OpenAI", "Not now"],
    )? {
        1 => Api::Anthropic,
        2 => Api::OpenAi,
        _ => return Ok(None),
    };
    let key = read_secret("API key: ")?;
    Ok((!key.trim().is_empty()).then_some(NewModel {
        api,
        url: None,
        model: None,
        price: None,
        key,
        default: false,
    }))
}

/// Returns the answer's number, from 1.
fn choose(question: &str, answers: &[&str]) -> Result<usize> {
    eprintln!("\n{question}");
    (1..).zip(answers).for_each(|(number, answer)| eprintln!("  {number}  {answer}"));
    loop {
        if let Ok(number) = ask(&format!("Choose 1 to {}: ", answers.len()))?.parse()
            && (1..=answers.len()).contains(&number)
        {
            return Ok(number);
        }
    }
}

fn ask_for_text(prompt: &str) -> Result<String> {
    ask(prompt).and_then(|answer| if answer.is_empty() { ask_for_text(prompt) } else { Ok(answer) })
}

fn ask(prompt: &str) -> Result<String> {
    read_line(prompt).hint("with `--listen ADDR`, roost asks nothing")
}
