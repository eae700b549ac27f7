//! The Lambda Runtime API, through which one instance of a function gets its events:
//! <https://docs.aws.amazon.com/lambda/latest/dg/runtimes-api.html>

use crate::loopback::Server;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use jiff::Timestamp;
use serde_json::Value;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, mpsc};

/// The time allowed for every invocation. It is the sweeper's timeout in the template.
const TIMEOUT: Duration = Duration::from_secs(50);

/// A Runtime API server for one function process. It stops when dropped.
pub struct RuntimeApi {
    events: mpsc::UnboundedSender<String>,
    replies: mpsc::UnboundedReceiver<InvocationReply>,
    _server: Server,
}

/// A function's answer to one event.
pub struct InvocationReply {
    kind: String,
    body: Bytes,
    /// The time from the function's receipt of the event to its answer.
    pub took: Duration,
    /// When the answer arrived.
    pub at: Instant,
}

impl InvocationReply {
    /// The function's result. `Err` holds the payload of a function error.
    pub fn result(&self) -> Result<Value, Value> {
        let body = serde_json::from_slice(&self.body).expect("a JSON reply");
        if self.kind == "response" {
            Ok(body)
        } else {
            Err(body)
        }
    }
}

struct Api {
    events: Mutex<mpsc::UnboundedReceiver<String>>,
    handed_over: Mutex<Instant>,
    replies: mpsc::UnboundedSender<InvocationReply>,
}

impl RuntimeApi {
    /// Starts the server, and gives `command` the variables by which a function finds it.
    pub fn start(command: &mut Command) -> Self {
        let (events, waiting) = mpsc::unbounded_channel();
        let (posted, replies) = mpsc::unbounded_channel();
        let routes = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{kind}", post(reply))
            .with_state(Arc::new(Api {
                events: Mutex::new(waiting),
                handed_over: Mutex::new(Instant::now()),
                replies: posted,
            }));
        let server = Server::start(0, routes).expect("a loopback port is free");
        let address = server.url().trim_start_matches("http://");
        command.env("AWS_LAMBDA_RUNTIME_API", address).envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "stand-in"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ]);
        Self {
            events,
            replies,
            _server: server,
        }
    }

    /// Gives the function one event, and waits for its answer. Panics on a timeout.
    pub async fn invoke(&mut self, event: String) -> InvocationReply {
        self.events.send(event).expect("the API is served");
        let posted = tokio::time::timeout(TIMEOUT, self.replies.recv()).await;
        posted.ok().flatten().expect("a reply in time")
    }
}

async fn next(State(api): State<Arc<Api>>) -> Result<impl IntoResponse, StatusCode> {
    let event = api.events.lock().await.recv().await;
    let event = event.ok_or(StatusCode::GONE)?;
    *api.handed_over.lock().await = Instant::now();
    let deadline = (Timestamp::now() + TIMEOUT).as_millisecond();
    let arn = "arn:aws:lambda:us-east-1:000000000000:function:stand-in";
    let headers = [
        ("Content-Type", "application/json".into()),
        ("Lambda-Runtime-Aws-Request-Id", format!("{deadline:036}")),
        ("Lambda-Runtime-Deadline-Ms", deadline.to_string()),
        ("Lambda-Runtime-Invoked-Function-Arn", arn.into()),
    ];
    Ok((headers, event))
}

async fn reply(
    State(api): State<Arc<Api>>,
    Path((_, kind)): Path<(String, String)>,
    body: Bytes,
) -> StatusCode {
    let at = Instant::now();
    let took = at - *api.handed_over.lock().await;
    let posted = InvocationReply {
        kind,
        body,
        took,
        at,
    };
    (api.replies.send(posted)).map_or(StatusCode::GONE, |()| StatusCode::ACCEPTED)
}
