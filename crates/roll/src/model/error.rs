//! Why a step could not do its work, and whether trying again can help.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The message names the field and the form to use.
    #[error("{0}")]
    BadInput(String),
    #[error("{call} was throttled; if this persists, raise pollInterval")]
    Throttled { call: String },
    /// A server error, a timeout or a lost reply: the call may have taken effect.
    #[error("{call} failed: {cause}")]
    Unavailable { call: String, cause: String },
    /// The server understood the call and did not apply it.
    #[error("{call} was refused: {cause}")]
    Refused { call: String, cause: String },
    #[error(
        "cannot reach {endpoint}: {cause}. For a private endpoint, run inside the cluster's VPC \
         (the stack's SubnetIds and SecurityGroupIds) with port 443 open, or set a proxy"
    )]
    Unreachable { endpoint: String, cause: String },
    /// Missing, expired or unknown credentials. The message names the fix.
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{action} is not allowed: {cause}. Grant it, then check with `noderoll doctor`")]
    Denied { action: String, cause: String },
    #[error("{0}")]
    WrongCluster(String),
    #[error("{0} was changed by another writer")]
    Conflict(String),
    #[error(
        "the journal (ConfigMap noderoll/journal) {problem}. It was left as it is. {instructions}"
    )]
    JournalUnreadable { problem: String, instructions: &'static str },
    #[error("roll {holder} holds the lock, so this one stops; see `noderoll status`")]
    NotHolder { holder: String },
    #[error("the journal no longer holds this roll: it has ended, or the journal was deleted")]
    NotInJournal,
}

/// What the state machine and the CLI retry by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Retryable,
    /// At first use a fault in the set-up; later, an outage.
    NoAccess,
    Fatal,
}

impl Class {
    /// The Lambda error type that roll.asl.json matches.
    pub fn name(self) -> &'static str {
        match self {
            Self::Retryable => "Noderoll.Retryable",
            Self::NoAccess => "Noderoll.NoAccess",
            Self::Fatal => "Noderoll.Fatal",
        }
    }
}

impl Error {
    pub fn class(&self) -> Class {
        match self {
            // A refusal mostly comes from a stale reading, and the retry reads again.
            Self::Throttled { .. }
            | Self::Unavailable { .. }
            | Self::Refused { .. }
            | Self::Conflict(_) => Class::Retryable,
            Self::Unreachable { .. } | Self::Unauthenticated(_) => Class::NoAccess,
            Self::BadInput(_)
            | Self::Denied { .. }
            | Self::WrongCluster(_)
            | Self::JournalUnreadable { .. }
            | Self::NotHolder { .. }
            | Self::NotInJournal => Class::Fatal,
        }
    }

    /// Whether the call that failed is known to have had no effect.
    pub fn had_no_effect(&self) -> bool {
        !matches!(self, Self::Unavailable { .. } | Self::Unreachable { .. })
    }

    /// Of the errors of calls made side by side, one that may have had an effect must not be lost.
    pub(crate) fn least_clear(first: Option<Self>, second: Self) -> Self {
        first.filter(|first| !first.had_no_effect()).unwrap_or(second)
    }
}
