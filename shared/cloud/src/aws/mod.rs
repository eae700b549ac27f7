//! The adapters for AWS: the table on DynamoDB, the queues on SQS, and a small client for Lambda.

mod clients;
mod config;
mod connector;
mod documents;
mod dynamodb;
mod error;
pub mod item;
mod lambda;
mod signed;
pub mod signing;
mod sqs;
mod step_functions;

pub use clients::sqs_client;
pub use config::sdk_config;
pub use connector::http_client;
pub use dynamodb::DynamoTable;
pub use error::describe;
pub use lambda::Lambda;
pub use signed::AwsCallError;
pub use sqs::{SqsQueue, received};
pub use step_functions::StateMachine;
