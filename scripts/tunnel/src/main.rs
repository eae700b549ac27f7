//! The container's end of the tunnel that `scripts/local_stack/tunnel.py` describes.
//!
//! It takes the place of a function's `bootstrap`. For each socket `PORT.sock` beside it, it
//! forwards that port of the container's loopback, and then it runs the real bootstrap, renamed
//! `function`.

use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io, thread};

fn main() -> io::Result<()> {
    if let Some(socket) = env::args_os().nth(1) {
        return listen(&PathBuf::from(socket));
    }
    // The listeners are children, so that the function is the process that Lambda signals.
    let program = env::current_exe()?;
    for entry in program.with_file_name("").read_dir()? {
        let socket = entry?.path();
        if port_of(&socket).is_some() {
            let listener = Command::new(&program)
                .arg(socket)
                .stdout(Stdio::piped())
                .spawn();
            let ready = listener?.stdout.expect("piped");
            BufReader::new(ready).read_line(&mut String::new())?;
        }
    }
    Err(Command::new(program.with_file_name("function")).exec())
}

fn listen(socket: &Path) -> io::Result<()> {
    let port = port_of(socket).ok_or(io::ErrorKind::InvalidInput)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    println!("ready");
    thread::scope(|scope| {
        for client in listener.incoming().flatten() {
            scope.spawn(move || forward(&client, socket));
        }
    });
    Ok(())
}

fn port_of(socket: &Path) -> Option<u16> {
    let name = socket.file_name()?.to_str()?;
    name.strip_suffix(".sock")?.parse().ok()
}

/// A fault closes the connection, which is how the function learns of it.
fn forward(mut client: &TcpStream, socket: &Path) -> io::Result<()> {
    let mut host = &UnixStream::connect(socket)?;
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut client, &mut host).and(host.shutdown(Shutdown::Write)));
        io::copy(&mut host, &mut client).and(client.shutdown(Shutdown::Both))
    })
}
