//! HTTP and SOCKS proxies on loopback, which lead to one local port whatever they are asked for.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread;

use tokio::net::TcpSocket;

/// Where a proxy's connections come from, by which an audit log tells them from direct ones.
pub const SOURCE: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 9);
/// The login that each proxy demands, as it stands in a URL.
pub const LOGIN: &str = "me:p%40ss";

/// Returns its own port.
pub fn http(port: u16) -> u16 {
    serve(port, greet_http)
}

/// Returns its own port.
pub fn socks(port: u16) -> u16 {
    serve(port, greet_socks)
}

fn greet_http(mut client: &TcpStream) -> io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: String = lines.take_while(|line| !line.is_empty()).collect();
    if !head.contains(&super::certificates::base64("me:p@ss")) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")
}

/// Each side waits for the other's message, so one read is one message.
fn greet_socks(mut client: &TcpStream) -> io::Result<()> {
    let mut message = [0; 512];
    _ = client.read(&mut message)?;
    client.write_all(&[5, 2])?;
    let length = client.read(&mut message)?;
    if message[..length] != *b"\x01\x02me\x04p@ss" {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.write_all(&[1, 0])?;
    _ = client.read(&mut message)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
}

fn serve(port: u16, greet: fn(&TcpStream) -> io::Result<()>) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    let own_port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || greet(&client).and_then(|()| relay(&client, &dial(port)?)));
        }
    });
    own_port
}

/// The standard library cannot choose a source address.
fn dial(port: u16) -> io::Result<TcpStream> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let stream = runtime.block_on(async {
        let socket = TcpSocket::new_v4()?;
        socket.bind((SOURCE, 0).into())?;
        let stream = socket.connect((Ipv4Addr::LOCALHOST, port).into()).await?;
        stream.into_std()
    })?;
    stream.set_nonblocking(false)?;
    Ok(stream)
}

fn relay(mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
    thread::scope(|scope| {
        scope.spawn(move || {
            _ = io::copy(&mut client, &mut server);
            server.shutdown(Shutdown::Both)
        });
        _ = io::copy(&mut server, &mut client);
        client.shutdown(Shutdown::Both)
    })
}
