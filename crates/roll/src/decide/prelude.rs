//! The data that rules work on. What one rule takes from another, it imports by name.

pub use std::cmp::Reverse;
pub use std::collections::{BTreeMap, BTreeSet};
pub use std::rc::Rc;

pub use jiff::{SignedDuration, Timestamp};

pub use super::decision::*;
pub use super::input::*;
pub use super::observed::*;
pub use super::why::*;
pub use crate::model::timing::*;
pub use crate::model::*;
pub use crate::report::*;
pub use crate::request::{GroupSettings, OnBlocked, OnFailure, Request};
pub(crate) use crate::state::*;
