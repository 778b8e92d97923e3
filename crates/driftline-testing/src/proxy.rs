//! A relay that makes network faults on demand.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

/// A TCP relay on loopback, which stops when it is dropped.
#[derive(Debug)]
pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    open: HashMap<usize, Arc<Link>>,
    most_at_once: usize,
    cut_after: Option<u64>,
    /// What a client has yet to send before the cut, last first, and what is then lost.
    awaited: Vec<String>,
    loss: Option<Loss>,
    refusing: bool,
    stopped: bool,
}

/// What goes missing when a request meets a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Request,
    Answer,
    /// The answer, and every later connection.
    AnswerAndServer,
}

#[derive(Debug)]
struct Link {
    client: TcpStream,
    server: TcpStream,
    /// Bytes from the server since a cut was asked for.
    passed: Mutex<u64>,
    loses_answer: AtomicBool,
}

impl Proxy {
    /// Relays to a port on loopback.
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&proxy.state);
        thread::spawn(move || accept(&listener, server_port, &state));
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Drops the first connection to pass this many bytes from the server, counted from now. It happens once.
    pub fn cut_after(&self, bytes: u64) {
        let mut state = self.state();
        state.cut_after = Some(bytes);
        state.open.values().for_each(|link| *link.passed.lock().unwrap() = 0);
    }

    /// Once clients have sent these texts in turn, without TLS, drops the connection that sent the last.
    pub fn cut_at(&self, texts: &[&str], loss: Loss) {
        let mut state = self.state();
        state.awaited = texts.iter().rev().map(|text| (*text).into()).collect();
        state.loss = Some(loss);
    }

    /// Whether the cut that [`Self::cut_at`] asked for has been made.
    pub fn has_cut(&self) -> bool {
        self.state().loss.is_none()
    }

    /// Drops every open connection.
    pub fn cut_all(&self) {
        self.state().open.drain().for_each(|(_, link)| link.cut());
    }

    /// While this is set, new connections are closed before a byte is passed.
    pub fn refuse(&self, refusing: bool) {
        self.state().refusing = refusing;
    }

    /// The peak number of open connections.
    pub fn most_at_once(&self) -> usize {
        self.state().most_at_once
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state().stopped = true;
        self.cut_all();
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn accept(listener: &TcpListener, server_port: u16, shared: &Arc<Mutex<State>>) {
    for (id, client) in listener.incoming().flatten().enumerate() {
        let mut state = shared.lock().unwrap();
        if state.stopped {
            return;
        }
        if state.refusing {
            continue;
        }
        let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)) else { continue };
        let _ = client.set_nodelay(true);
        let _ = server.set_nodelay(true);
        let link = Arc::new(Link { client, server, passed: Mutex::default(), loses_answer: AtomicBool::new(false) });
        state.open.insert(id, Arc::clone(&link));
        state.most_at_once = state.most_at_once.max(state.open.len());

        for pass in [Link::pass_requests, Link::pass_replies] {
            let link = Arc::clone(&link);
            let shared = Arc::clone(shared);
            thread::spawn(move || {
                let _ = pass(&link, &shared);
                shared.lock().unwrap().open.remove(&id);
                link.cut();
            });
        }
    }
}

impl State {
    fn loss_at(&mut self, request: &[u8]) -> Option<Loss> {
        self.awaited.pop_if(|text| String::from_utf8_lossy(request).contains(text.as_str()))?;
        let loss = self.loss.take_if(|_| self.awaited.is_empty())?;
        self.refusing |= loss == Loss::AnswerAndServer;
        Some(loss)
    }
}

impl Link {
    fn pass_requests(&self, state: &Mutex<State>) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let read = (&self.client).read(&mut buffer)?;
            let loss = state.lock().unwrap().loss_at(&buffer[..read]);
            if read == 0 || loss == Some(Loss::Request) {
                return Ok(());
            }
            self.loses_answer.fetch_or(loss.is_some(), Ordering::SeqCst);
            (&self.server).write_all(&buffer[..read])?;
        }
    }

    fn pass_replies(&self, state: &Mutex<State>) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let read = (&self.server).read(&mut buffer)?;
            if self.loses_answer.load(Ordering::SeqCst) {
                return Ok(());
            }
            let last = self.last_bytes(read as u64, &mut state.lock().unwrap());
            (&self.client).write_all(&buffer[..last.unwrap_or(read)])?;
            if read == 0 || last.is_some() {
                return Ok(());
            }
        }
    }

    /// If the cut falls within the bytes just read, how many of them come before it.
    fn last_bytes(&self, read: u64, state: &mut State) -> Option<usize> {
        let mut passed = self.passed.lock().unwrap();
        let left = state.cut_after?.saturating_sub(*passed);
        *passed += read;
        (read > 0 && read >= left).then(|| {
            state.cut_after = None;
            left as usize
        })
    }

    fn cut(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}
