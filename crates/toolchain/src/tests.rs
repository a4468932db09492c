mod deciding;
mod fuzz;
mod reading;

use std::time::Duration;

use shepherd_exec::Ending;

use crate::Execution;

fn exited(code: i32, output: &str) -> Execution {
    Execution::ended(&Ending::Exited(code), output.to_owned(), Duration::ZERO)
}
