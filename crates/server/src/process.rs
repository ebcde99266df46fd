//! A process in a guest, as seen from the server.
//!
//! Sleeps, forks and checkpoints all cut the stream to it. This module attaches again and goes on
//! from the same byte in both directions, so that its users never notice.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use roost_api::node::{self, Reach};
use roost_wire::channel::{Lane, Message, Receiver, Sender, Stream};
use roost_wire::guest::{Attach, Attached, Command, Control, Event, Exit, Input, Position, Request};
use roost_wire::{Error, Kind, Result};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::App;

/// A guest that never acknowledges input must not make the server keep it all.
const MAX_UNTAKEN: usize = 8 << 20;

#[derive(Clone)]
pub struct Address {
    pub computer: String,
    pub process: String,
    /// The boot that the process lives in, once that is known.
    pub boot: Option<String>,
}

#[derive(Debug)]
pub enum Output {
    /// Always comes first.
    Attached {
        boot: String,
        pid: i32,
    },
    Data(Lane, Bytes),
    Exited(Exit),
}

/// Dropping it leaves the process running.
pub struct Process {
    pub address: Address,
    /// An empty message ends the input.
    pub input: mpsc::Sender<Bytes>,
    output: mpsc::Receiver<Result<Output>>,
    _pump: AbortOnDropHandle<()>,
}

impl Process {
    pub fn start(app: &Arc<App>, computer: &str, command: Command) -> Self {
        let address =
            Address { computer: computer.to_owned(), process: roost_wire::random_hex::<8>(), boot: None };
        Self::attach(app, address, Some(command), Some(Position::default()))
    }

    /// Starts `command`, unless the process exists.
    pub fn attach(
        app: &Arc<App>,
        address: Address,
        command: Option<Command>,
        from: Option<Position>,
    ) -> Self {
        Self::open(app, address, command, from, false)
    }

    /// Gives only the output that is still to come.
    pub fn join(app: &Arc<App>, address: Address) -> Self {
        Self::open(app, address, None, None, true)
    }

    fn open(
        app: &Arc<App>,
        address: Address,
        mut command: Option<Command>,
        from: Option<Position>,
        skips_earlier: bool,
    ) -> Self {
        command.iter_mut().for_each(|command| app.add_placeholders(&address.computer, command));
        let ((input, inputs), (outputs, output)) = (mpsc::channel(1), mpsc::channel(1));
        let attach = Attach { process: address.process.clone(), command, from, skips_earlier };
        let mut pump = Pump {
            app: Arc::clone(app),
            address: address.clone(),
            attach,
            inputs,
            outputs,
            untaken: Mutex::default(),
        };
        let pump = tokio::spawn(async move {
            let last = pump.run().await.map(Output::Exited);
            let _ = pump.outputs.send(last).await;
        });
        Self { address, input, output, _pump: AbortOnDropHandle::new(pump) }
    }

    /// Safe to cancel. Nothing follows an exit or an error.
    pub async fn next(&mut self) -> Result<Output> {
        let next = self.output.recv().await.unwrap_or_else(|| Err(Error::failed("the process has ended")));
        if let Ok(Output::Attached { boot, .. }) = &next {
            self.address.boot = Some(boot.clone());
        }
        next
    }
}

impl App {
    pub async fn control(&self, address: &Address, control: Control) -> Result<()> {
        let (_, mut stream) =
            self.reach(&address.computer, address.boot.clone().map_or(Reach::Any, Reach::Wake)).await?;
        stream.tx.control(&Request::Control { process: address.process.clone(), control }).await?;
        stream.rx.reply().await
    }

    pub async fn reach(&self, computer: &str, reach: Reach) -> Result<(String, Stream)> {
        if !matches!(reach, Reach::Await(_)) {
            self.sandboxes.notice_wake(computer);
        }
        let mut stream = self.node.request(&node::Request::Guest { id: computer.to_owned(), reach }).await?;
        Ok((stream.rx.reply().await?, stream))
    }
}

struct Pump {
    app: Arc<App>,
    address: Address,
    attach: Attach,
    inputs: mpsc::Receiver<Bytes>,
    outputs: mpsc::Sender<Result<Output>>,
    /// Input that the guest has not yet said it has taken.
    untaken: Mutex<VecDeque<Bytes>>,
}

impl Pump {
    async fn run(&mut self) -> Result<Exit> {
        let mut is_announced = false;
        let mut reach = self.address.boot.clone().map_or(Reach::Any, Reach::Wake);
        loop {
            let (boot, stream) = tokio::select! {
                reached = self.app.reach(&self.address.computer, reach.clone()) => reached?,
                // A key pressed in a terminal wakes a computer that its user put to sleep.
                Some(input) = self.inputs.recv(), if matches!(reach, Reach::Await(_)) => {
                    self.untaken.lock().push_back(input);
                    reach = self.address.boot.clone().map_or(Reach::Any, Reach::Wake);
                    continue;
                }
            };
            self.address.boot = Some(boot.clone());
            match self.session(&boot, stream, &mut is_announced).await {
                Err(cut) if cut.kind == Kind::Disconnected => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                ended => return ended,
            }
            reach = if is_announced { Reach::Await(boot) } else { Reach::Wake(boot) };
        }
    }

    async fn session(
        &mut self,
        boot: &str,
        Stream { tx, mut rx }: Stream,
        is_announced: &mut bool,
    ) -> Result<Exit> {
        tx.control(&Request::Attach(self.attach.clone())).await?;
        let Attached { pid, at } = rx.reply().await?;
        self.attach.command = None;
        let at = self.attach.from.get_or_insert(at);
        if !std::mem::replace(is_announced, true) {
            self.outputs.send(Ok(Output::Attached { boot: boot.to_owned(), pid })).await?;
        }
        let send = async {
            // Whatever ended the sending will show in what is received, after the rest of the output.
            let _ = send_input(&tx, &mut self.inputs, &self.untaken).await;
            std::future::pending().await
        };
        let exit = tokio::select! { never = send => never, exit = receive(&mut rx, at, &self.outputs, &self.untaken) => exit? };
        let _ = tx.control(&Input::Release).await;
        Ok(exit)
    }
}

async fn send_input(
    tx: &Sender,
    inputs: &mut mpsc::Receiver<Bytes>,
    untaken: &Mutex<VecDeque<Bytes>>,
) -> Result<()> {
    let send = async |bytes: Bytes| match bytes.is_empty() {
        true => tx.control(&Input::End).await,
        false => tx.send(Message::Data(Lane::Main, bytes)).await,
    };
    let again = untaken.lock().clone();
    for bytes in again {
        send(bytes).await?;
    }
    loop {
        while untaken.lock().iter().map(Bytes::len).sum::<usize>() > MAX_UNTAKEN {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let Some(bytes) = inputs.recv().await else { return Ok(()) };
        untaken.lock().push_back(bytes.clone());
        send(bytes).await?;
    }
}

async fn receive(
    rx: &mut Receiver,
    at: &mut Position,
    outputs: &mpsc::Sender<Result<Output>>,
    untaken: &Mutex<VecDeque<Bytes>>,
) -> Result<Exit> {
    loop {
        let event = match rx.next().await? {
            None => return Err(Error::new(Kind::Disconnected, "the stream was cut")),
            Some(Message::Control(json)) => serde_json::from_slice(&json)?,
            Some(Message::Data(lane, bytes)) => {
                at.output = at.output.saturating_add(bytes.len() as u64);
                outputs.send(Ok(Output::Data(lane, bytes))).await?;
                continue;
            }
        };
        match event {
            Event::Exited(exit) => return Ok(exit),
            Event::Overtaken => {
                return Err(Error::failed("output was lost, since another reader got too far ahead"));
            }
            Event::InputTaken(position) => {
                let mut untaken = untaken.lock();
                while let Some(oldest) =
                    untaken.front_mut().filter(|oldest| at.input < position && !oldest.is_empty())
                {
                    let taken = oldest.len().min((position - at.input) as usize);
                    oldest.advance(taken);
                    at.input += taken as u64;
                    untaken.pop_front_if(|oldest| oldest.is_empty());
                }
            }
        }
    }
}
