//! The commands that the node itself runs in a guest: an image's start and ready commands.

use std::collections::VecDeque;
use std::time::Duration;

use roost_api::image::{Stack, Start};
use roost_wire::channel::{Message, Stream};
use roost_wire::guest::{Attach, Attached, Command, Defaults, Event, Input, PROGRAM, Request};
use roost_wire::{Context, Error, Result};
use tokio::time::timeout;

use crate::machine::Machine;
use crate::shelf::stock_of;

const READY_DEADLINE: Duration = Duration::from_secs(600);
/// Without a ready command, this is how long a start command has to fail.
const FIRST_MOMENT: Duration = Duration::from_secs(1);
/// How much of a command's output a failure quotes.
const QUOTED: usize = 1500;

struct Running {
    stream: Stream,
    tail: VecDeque<u8>,
}

impl Running {
    /// Waits for the exit status. Safe to cancel.
    async fn end(&mut self) -> Result<i32> {
        loop {
            match self.stream.rx.next().await?.ok_or_else(|| Error::failed("the guest has ended"))? {
                Message::Data(_, bytes) => {
                    self.tail.extend(bytes.iter());
                    self.tail.drain(..self.tail.len().saturating_sub(QUOTED));
                }
                Message::Control(json) => {
                    if let Event::Exited(exit) = serde_json::from_slice(&json)? {
                        return self.stream.tx.control(&Input::Release).await.map(|()| exit.code);
                    }
                }
            }
        }
    }

    fn quote(&mut self) -> String {
        match String::from_utf8_lossy(self.tail.make_contiguous()).trim() {
            "" => String::new(),
            said => format!(":\n{said}"),
        }
    }
}

fn as_root(argv: &[&str]) -> Command {
    let argv = argv.iter().map(|word| word.to_string()).collect();
    Command { argv, user: Some("root".into()), cwd: Some("/".into()), ..Command::default() }
}

fn stock_start(image: &Stack) -> Result<Start> {
    let (stock, shell) = (stock_of(image)?, |script| as_root(&["/bin/sh", "-c", script]));
    let tag = stock.filter(|stock| stock.is_spoken_to).map(|stock| stock.name.to_owned());
    Ok(Start {
        run: stock.and_then(|stock| stock.start).map(|script| Command { tag, ..shell(script) }),
        ready: stock.and_then(|stock| stock.ready).map(shell),
    })
}

const BOOT_PATIENCE: Duration = Duration::from_secs(45);

impl Machine {
    /// Runs a command, which proves the machine and pages in what the first real one needs.
    pub async fn warm_up(&mut self, defaults: Defaults) -> Result<()> {
        self.activate("roost", "", defaults).await?;
        let shell =
            Command { argv: ["bash", "-lc", "/bin/true"].map(str::to_owned).to_vec(), ..Command::default() };
        let run = async {
            // A user's image need have no shell, nor anything else.
            match self.succeed(shell).await {
                Ok(()) => Ok(()),
                Err(_) => self.succeed(as_root(&[PROGRAM, "ports"])).await,
            }
        };
        let ran = timeout(self.host.config.boot_deadline, run).await;
        ran.unwrap_or_else(|_| Err(Error::failed("it did not end"))).context("the guest cannot run a command")
    }

    /// Starts what the image runs, and waits until that is ready.
    pub async fn start_up(&self, image: &Stack) -> Result<()> {
        self.start_and_await(stock_start(image)?).await?;
        self.start_and_await(image.settings.start.clone()).await
    }

    /// For a boot that someone is waiting for. Users' ready commands are often only a long sleep.
    pub async fn start_again(&self, image: &Stack) -> Result<()> {
        // Its user may have broken what a stock image starts, and needs the computer to mend that.
        timeout(BOOT_PATIENCE, self.start_and_await(stock_start(image)?)).await.unwrap_or(Ok(()))?;
        self.start_in_background(image.settings.start.run.clone()).await.map(drop)
    }

    async fn start_in_background(&self, run: Option<Command>) -> Result<Option<Running>> {
        let Some(run) = run else { return Ok(None) };
        self.spawn(Command { detached: true, ..run }).await.context("cannot run the start command").map(Some)
    }

    async fn start_and_await(&self, Start { run, ready }: Start) -> Result<()> {
        let (mut started, mut check) = (self.start_in_background(run).await?, None);
        let Some(ready) = ready else {
            let Some(started) = &mut started else { return Ok(()) };
            return timeout(FIRST_MOMENT, succeeds(started)).await.unwrap_or(Ok(()));
        };
        let failure = async { succeeds(started.as_mut()?).await.err() };
        let poll = async {
            let mut pause = Duration::from_millis(20);
            loop {
                let mut running = self.spawn(ready.clone()).await.context("cannot run the ready command")?;
                if running.end().await? == 0 {
                    return Ok(());
                }
                check = Some(running.quote());
                tokio::time::sleep(pause).await;
                pause = (pause * 3 / 2).min(Duration::from_secs(1));
            }
        };
        let either = async {
            tokio::select! { biased; Some(error) = failure => Err(error), ready = poll => ready }
        };
        timeout(READY_DEADLINE, either).await.unwrap_or_else(|_| {
            let minutes = READY_DEADLINE.as_secs() / 60;
            let started = started.map(|mut started| format!("\nthe start command ran{}", started.quote()));
            Err(Error::invalid(format_args!(
                "the ready command did not succeed within {minutes} minutes{}{}",
                check.unwrap_or_default(),
                started.unwrap_or_default()
            )))
        })
    }

    async fn succeed(&self, command: Command) -> Result<()> {
        match self.spawn(command).await?.end().await? {
            0 => Ok(()),
            code => Err(Error::failed(format_args!("it ended with status {code}"))),
        }
    }

    /// One with a tag is there for the server to attach to, by that name.
    async fn spawn(&self, command: Command) -> Result<Running> {
        let process = command.tag.clone().unwrap_or_else(roost_wire::random_hex::<8>);
        let command = Some(Command { no_input: command.tag.is_none(), ..command });
        let attach = Request::Attach(Attach { process, command, from: None, skips_earlier: false });
        let attached = async {
            let mut stream = self.channel()?.request(&attach).await?;
            stream.rx.reply::<Attached>().await.map(|_| Running { stream, tail: VecDeque::new() })
        };
        self.within(self.host.config.boot_deadline, attached).await
    }
}

async fn succeeds(started: &mut Running) -> Result<()> {
    match started.end().await? {
        0 => Ok(()),
        code => {
            Err(Error::invalid(format_args!("the start command ended with status {code}{}", started.quote())))
        }
    }
}
