//! A loopback HTTP server that misbehaves on request, as a real API server cannot be made to.

use std::io::{self, BufRead, BufReader, Read};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;

pub type Response = Box<dyn Read + Send>;

pub struct Stub {
    pub port: u16,
    requests: Arc<AtomicUsize>,
}

impl Stub {
    /// `respond` takes a request's path and how many came before it, and gives the raw response.
    pub fn start(respond: impl Fn(&str, usize) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let stub = Self {
            port: listener.local_addr().unwrap().port(),
            requests: Arc::default(),
        };
        let requests = stub.requests.clone();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let path = read_path(&client);
                let mut response = respond(&path, requests.fetch_add(1, Ordering::SeqCst));
                thread::spawn(move || io::copy(&mut response, &mut client));
            }
        });
        stub
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

fn read_path(client: &TcpStream) -> String {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: String = lines.take_while(|line| !line.is_empty()).collect();
    head.split(' ').nth(1).unwrap_or_default().to_owned()
}

/// `status` may go on with header lines. The body ends with the connection.
pub fn response(status: &str, body: impl Into<String>) -> Response {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n");
    Box::new(io::Cursor::new(head + &body.into()))
}

pub fn hang_up() -> Response {
    Box::new(io::empty())
}

/// What a cluster without objects answers.
pub fn empty_cluster(path: &str) -> Response {
    if path.contains('?') {
        return response("200 OK", json!({"items": []}).to_string());
    }
    let status = json!({"kind": "Status", "details": {"name": path.rsplit('/').next()}});
    response("404 Not Found", status.to_string())
}

pub fn kubeconfig(server: &str) -> serde_json::Value {
    json!({
        "current-context": "stub",
        "clusters": [{"name": "stub", "cluster": {"server": server}}],
        "users": [{"name": "stub", "user": {}}],
        "contexts": [{"name": "stub", "context": {"cluster": "stub", "user": "stub"}}],
    })
}
