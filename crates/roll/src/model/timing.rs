//! What the mechanism assumes about time. docs/safety.md explains each figure.

use jiff::{SignedDuration, Timestamp};

const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// How far a reading of a group may lag.
pub const READ_LAG: SignedDuration = seconds(10);
/// How long a difference must last before it counts as another writer's doing.
pub const CONFIRM_CHANGE_AFTER: SignedDuration = seconds(15);
/// How long after a journal write a step may still begin a change.
pub const LEASE: SignedDuration = seconds(5);
/// After this, a call with no known outcome shows in every reading or never will: 10 s for the
/// journal write before it, 10 s for the call, and the lag.
pub const UNCLEAR_CALL: SignedDuration = seconds(30);
/// The scheduler may bind a pod just after a cordon, from its cache.
pub const CORDON_SETTLES: SignedDuration = seconds(2);
pub const SILENT_HOLDER: SignedDuration = seconds(600);
pub const LONGEST_PAUSE: SignedDuration = seconds(86_400);
pub const TARGET_RECHECK: SignedDuration = seconds(30);
/// How long a controller gets to create a pod that it owes.
pub const CONTROLLER_REACTS: SignedDuration = seconds(30);
/// How long a failing replacement may go unseen, when a budget stands in for a list of pods.
pub const TROUBLE_SHOWS: SignedDuration = seconds(10);
/// How long a pod may be silent before its Events are read, and how long until they are again.
pub const EVENTS_FIRST_READ: SignedDuration = seconds(5);
pub const EVENTS_READ_AGAIN: SignedDuration = seconds(30);
/// An unready pod younger than this, with no error, is starting and not broken. A node that has
/// been Ready for this long is settled, and a set that has been short for this long stays so.
pub const POD_STARTS: SignedDuration = seconds(120);
/// Kubernetes itself gives up on an unreachable node's pods after this.
pub const LONG_UNREACHABLE: SignedDuration = seconds(300);
/// Kubernetes itself detaches volumes by force after this.
pub const VOLUMES_DETACH: SignedDuration = seconds(360);
/// How long another target gets to turn healthy before pods move first.
pub const OTHER_TARGET_APPEARS: SignedDuration = seconds(60);
/// A target that is still registered this long after the exclusion label has no controller.
pub const BALANCER_REACTS: SignedDuration = seconds(120);
/// The longest deregistration delay, and some slack.
pub const CONNECTIONS_DRAIN: SignedDuration = seconds(3_900);
/// How long a drain waits for earlier ones, to see in which zones their replacements land.
pub const ZONE_LAUNCH_WAIT: SignedDuration = seconds(120);
/// A launch that has not shown by then is taken to be failing, and is not waited for.
pub const LAUNCH_SHOWS: SignedDuration = seconds(30);
/// An API server that takes this long to list one node's pods has no index for that.
pub const SLOW_LIST: SignedDuration = seconds(1);
/// How long that is believed, since to find it out costs nearly as much as a list of all pods.
pub const SLOW_LIST_RECHECK: SignedDuration = seconds(300);
/// How long a step goes on evicting, even if its reads have used up its time.
pub const LEAST_EVICTING: SignedDuration = seconds(5);
/// How long surplus is kept waiting for a node that could be drained.
pub const SURPLUS_HELD: SignedDuration = seconds(60);
/// How long past its deadline Restore still tries to put things back.
pub const RESTORE_GRACE: SignedDuration = seconds(300);
/// The wait, in seconds, while pods move.
pub const FAST_POLL_SECONDS: u32 = 2;
/// Between two looks for failing pods on the nodes of a version that has failed.
pub const FAILING_RECHECK: SignedDuration = seconds(15);
/// One call of a hook. A handler starts none after the first 40 of its 120 seconds.
pub const HOOK_ANSWERS: SignedDuration = SignedDuration::from_secs(30);
/// A network load balancer sends a deregistered target new connections for this long.
pub const NEW_CONNECTIONS_END: SignedDuration = SignedDuration::from_mins(2);

/// How long Restore goes on asking EKS for a change of sizes that it refuses.
pub const EKS_REFUSES: SignedDuration = seconds(180);

/// A roll that replaces no node for this long, beside its bake and its pauses, waits unusually long.
pub const UNUSUAL_WAIT: SignedDuration = seconds(600);

/// The longest that EKS's hook holds a terminated instance.
pub const EKS_HOOK: SignedDuration = seconds(1_800);

pub fn after(start: Timestamp, duration: SignedDuration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

pub fn has_lasted(since: Timestamp, duration: SignedDuration, now: Timestamp) -> bool {
    now.duration_since(since) >= duration
}

/// Whether a difference that shows now has lasted. `since` remembers when it first showed.
pub fn is_confirmed(since: &mut Option<Timestamp>, now: Timestamp) -> bool {
    has_lasted(*since.get_or_insert(now), CONFIRM_CHANGE_AFTER, now)
}
