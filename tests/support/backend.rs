//! The pod behind a Service: a TLS server that acts as an admission webhook, a conversion webhook
//! and an aggregated API. It allows everything.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::certificates::Pair;

pub struct Backend {
    port: u16,
    addresses: Mutex<Vec<SocketAddr>>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    tls: Mutex<Option<Arc<ServerConfig>>>,
    calls: AtomicUsize,
    stopped: AtomicBool,
}

impl Backend {
    /// Listens on a free port of 127.0.0.1, where an ExternalName Service can reach it. It hangs up
    /// on everyone until it has a pair to [`serve`](Self::serve).
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let port = listener.local_addr().unwrap().port();
        let backend = Self {
            port,
            addresses: Mutex::default(),
            state: Arc::default(),
        };
        backend.accept(listener);
        backend
    }

    /// The port to give the Service. No other backend has it, so clusters may share their IP range.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Also listens on the cluster IP of a live Service, if it has one.
    pub fn stand_behind(&self, service: &Value) {
        let Some(ip) = service["spec"]["clusterIP"]
            .as_str()
            .and_then(|ip| ip.parse::<IpAddr>().ok())
        else {
            return;
        };
        assert!(ip.is_loopback(), "{ip} is not a loopback address");
        let address = SocketAddr::new(ip, self.port);
        if !self.addresses.lock().unwrap().contains(&address) {
            self.accept(TcpListener::bind(address).expect("all of 127/8 is local"));
        }
    }

    /// Serves `pair` from the next connection on, like a pod that has restarted.
    pub fn serve(&self, pair: &Pair) {
        *self.state.tls.lock().unwrap() = Some(pair.server_config());
    }

    /// How many reviews and aggregated requests have arrived. Discovery does not count.
    pub fn calls(&self) -> usize {
        self.state.calls.load(Ordering::SeqCst)
    }

    fn accept(&self, listener: TcpListener) {
        self.addresses
            .lock()
            .unwrap()
            .push(listener.local_addr().unwrap());
        let state = self.state.clone();
        thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.stopped.load(Ordering::SeqCst))
            {
                let state = state.clone();
                // Errors are dropped: refused handshakes are what the tests provoke.
                thread::spawn(move || _ = state.answer(stream));
            }
        });
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // A connection wakes each listener, which then sees the flag.
        self.addresses
            .lock()
            .unwrap()
            .iter()
            .for_each(|address| _ = TcpStream::connect(address));
    }
}

impl State {
    /// Answers one request and hangs up, so that every call is verified against the current bundle.
    fn answer(&self, stream: TcpStream) -> io::Result<()> {
        let Some(config) = self.tls.lock().unwrap().clone() else {
            return Ok(());
        };
        stream.set_nodelay(true)?;
        let mut tls = StreamOwned::new(
            ServerConnection::new(config).map_err(io::Error::other)?,
            stream,
        );
        let (path, request) = read_request(BufReader::new(&mut tls))?;
        let (status, body) = match self.reply(&path, &request) {
            Some(body) => ("200 OK", body.to_string()),
            None => ("404 Not Found", String::new()),
        };
        let headers = format!(
            "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close",
            body.len()
        );
        tls.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        tls.conn.send_close_notify();
        tls.flush()
    }

    fn reply(&self, path: &str, request: &Value) -> Option<Value> {
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let reply = match segments[..] {
            _ if request["request"].is_object() => review(request),
            ["apis", group, version] => {
                let group_version = format!("{group}/{version}");
                return Some(json!({
                    "apiVersion": "v1",
                    "kind": "APIResourceList",
                    "groupVersion": group_version,
                    "resources": [],
                }));
            }
            ["apis", _, _, _] => json!({"apiVersion": "v1", "kind": "List", "items": []}),
            _ => return None,
        };
        self.calls.fetch_add(1, Ordering::SeqCst);
        Some(reply)
    }
}

fn review(review: &Value) -> Value {
    let request = &review["request"];
    let response = match request["objects"].as_array().cloned() {
        Some(mut objects) => {
            objects
                .iter_mut()
                .for_each(|object| object["apiVersion"] = request["desiredAPIVersion"].clone());
            json!({
                "uid": request["uid"],
                "result": {"status": "Success"},
                "convertedObjects": objects,
            })
        }
        None => json!({"uid": request["uid"], "allowed": true}),
    };
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}

/// The path without its query, and the body (null when there is none).
fn read_request(mut reader: BufReader<impl Read>) -> io::Result<(String, Value)> {
    let mut lines = reader.by_ref().lines();
    let request_line = lines.next().transpose()?.unwrap_or_default();
    let mut length = 0;
    while let Some(header) = lines.next().transpose()?.filter(|line| !line.is_empty()) {
        if let Some(value) = header.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    let path = request_line.split([' ', '?']).nth(1).unwrap_or_default();
    Ok((
        path.to_owned(),
        serde_json::from_slice(&body).unwrap_or_default(),
    ))
}
