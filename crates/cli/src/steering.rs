//! Looks at and steers a roll that some other process runs.

mod wording;

use aws::dispatch::{Command, Standing};
use jiff::Timestamp;
use kubernetes::SystemClock;
use roll::report::Phase;
use roll::{Result, control};

use crate::answer::Answer;
use crate::connection::{Access, Connection};
use crate::progress::Live;
use crate::retrying;
use crate::stack::{POLL, Stack};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Pause,
    Resume,
    Abort,
}

/// The way to the journal.
pub enum Site {
    Here { cluster: String, connection: Box<Connection> },
    Stack(Box<Stack>),
}

impl Site {
    pub async fn here(cluster: String, access: &Access, live: &Live) -> Result<Self> {
        let connection = Box::new(Connection::open(access, &cluster, live).await?);
        Ok(Self::Here { cluster, connection })
    }

    pub async fn status(&self, live: &Live) -> Result<Answer> {
        let standing = retrying::briefly(live, || self.standing()).await?;
        Ok(wording::status(&standing, live.destination(), Timestamp::now()))
    }

    /// Only looks: Ctrl-C ends the watch, and the roll goes on.
    pub async fn watch(&self, live: &Live) -> Result<Answer> {
        let mut standing = retrying::briefly(live, || self.standing()).await?;
        let mut watched: Option<String> = None;
        loop {
            if let Some(answer) =
                wording::end_of_watch(&standing, watched.as_deref(), live.destination())
            {
                return Ok(answer);
            }
            if let Some(progress) = &standing.status.running {
                live.show(&standing.cluster, progress);
                watched = Some(progress.roll_id.clone());
            }
            tokio::time::sleep(POLL).await;
            standing = retrying::patiently(live, || self.standing()).await?;
        }
    }

    pub async fn tell(&self, order: Order, live: &Live) -> Result<Answer> {
        let Standing { cluster, status } = retrying::briefly(live, || self.standing()).await?;
        let told = retrying::briefly(live, || self.send(order)).await?;
        Ok(match status.running {
            // Nobody is there to hear it.
            Some(progress) if progress.phase == Phase::Abandoned => {
                wording::abandoned(&progress, &cluster, live.destination())
            }
            _ => wording::told(order, told.as_deref(), &cluster, live.destination()),
        })
    }

    async fn standing(&self) -> Result<Standing> {
        match self {
            Self::Here { cluster, connection } => {
                let status = control::status(connection.context(&SystemClock)).await?;
                Ok(Standing { cluster: cluster.clone(), status })
            }
            Self::Stack(stack) => stack.standing().await,
        }
    }

    async fn send(&self, order: Order) -> Result<Option<String>> {
        match self {
            Self::Here { connection, .. } => {
                let context = connection.context(&SystemClock);
                match order {
                    Order::Pause => control::pause(context).await,
                    Order::Resume => control::resume(context).await,
                    Order::Abort => control::abort(context).await,
                }
            }
            Self::Stack(stack) => match order {
                Order::Pause => stack.tell(&Command::Pause).await,
                Order::Resume => stack.tell(&Command::Resume).await,
                Order::Abort => stack.tell(&Command::Abort).await,
            },
        }
    }
}

#[cfg(test)]
mod tests;
