//! A plain HTTP front for a real API server, which makes one of caulk's requests go wrong.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::cluster::{Cluster, User};

/// What becomes of the chosen request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// It is answered with an error, and never reaches the server.
    Error,
    /// The server carries it out, and the connection closes without the reply.
    LostReply,
    /// The server carries it out, and caulk is killed with all its children.
    Kill,
    /// The same, but only writes are counted, since a command that waits reads any number of times.
    KillAtWrite,
}

pub struct FaultyProxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The first line of each of caulk's requests in this run.
    requests: Vec<String>,
    fault: Option<(usize, Fault)>,
    process_group: u32,
}

struct Upstream {
    port: u16,
    token: String,
    tls: Arc<ClientConfig>,
}

impl FaultyProxy {
    pub fn start(cluster: &Cluster) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(cluster.authority.der().to_vec().into()).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let upstream = Arc::new(Upstream {
            port: cluster.port(),
            token: cluster.token(User::Admin),
            tls: tls.with_no_client_auth().into(),
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, state) = (upstream.clone(), shared.clone());
                thread::spawn(move || serve(&client, &upstream, &state));
            }
        });
        Self { url, state }
    }

    /// Runs `command` with a fault at the request of this number. Returns caulk's requests.
    pub fn run(&self, command: &mut Command, fault: Option<(usize, Fault)>) -> Vec<String> {
        let mut state = self.state.lock().unwrap();
        let child = command
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        *state = State {
            requests: Vec::new(),
            fault,
            process_group: child.id(),
        };
        drop(state);
        let stderr =
            String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr).into_owned();
        println!("with {fault:?}:\n{stderr}");
        assert!(!stderr.contains("panicked"));
        std::mem::take(&mut *self.state.lock().unwrap()).requests
    }
}

/// Whether a request, given by its first line, changes the cluster.
pub fn is_write(request: &str) -> bool {
    !request.starts_with("GET") && !request.contains("dryRun") && !request.contains("reviews")
}

/// Serves one request, and then closes the connection.
fn serve(mut client: &TcpStream, upstream: &Upstream, state: &Mutex<State>) -> io::Result<()> {
    let (head, body) = read_request(client)?;
    let (fault, process_group) = {
        let mut state = state.lock().unwrap();
        let is_caulks = header(&head, "user-agent").is_some_and(|it| it.starts_with("caulk/"));
        state
            .requests
            .extend(head.first().filter(|_| is_caulks).cloned());
        let fault = state.fault.filter(|&(at, fault)| {
            let counts = |request: &&String| fault != Fault::KillAtWrite || is_write(request);
            is_caulks && counts(&&head[0]) && at + 1 == state.requests.iter().filter(counts).count()
        });
        (fault.map(|(_, fault)| fault), state.process_group)
    };
    if fault == Some(Fault::Error) {
        // caulk would repeat a request after some other statuses.
        return client.write_all(
            b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
        );
    }
    let reply = upstream.exchange(&head, &body)?;
    match fault {
        None => client.write_all(&reply)?,
        Some(Fault::Kill | Fault::KillAtWrite) => {
            let kill = format!("kill -s KILL -- -{process_group}");
            Command::new("sh").args(["-c", &kill]).status()?;
        }
        Some(_) => {}
    }
    client.shutdown(Shutdown::Both)
}

fn read_request(client: &TcpStream) -> io::Result<(Vec<String>, Vec<u8>)> {
    let mut reader = BufReader::new(client);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = header(&head, "content-length").map_or(0, |it| it.parse().unwrap());
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok((head, body))
}

fn header<'a>(head: &'a [String], name: &str) -> Option<&'a str> {
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    Some(headers.find(|(key, _)| key.eq_ignore_ascii_case(name))?.1)
}

impl Upstream {
    fn exchange(&self, head: &[String], body: &[u8]) -> io::Result<Vec<u8>> {
        let connection = ClientConnection::new(self.tls.clone(), "localhost".try_into().unwrap());
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        socket.set_nodelay(true)?;
        let mut server = StreamOwned::new(connection.map_err(io::Error::other)?, socket);
        let (head, token) = (head.join("\r\n"), &self.token);
        let head = format!("{head}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\r\n");
        server.write_all(&[head.as_bytes(), body].concat())?;
        let mut reply = Vec::new();
        server.read_to_end(&mut reply)?;
        Ok(reply)
    }
}
