//! What every step works with: the runner, the rules by subject, and their data.

pub(super) use super::runner::Runner;
pub(super) use crate::decide::action::{Action, Effect};
pub(super) use crate::decide::prelude::*;
pub(super) use crate::decide::view::GroupView;
pub(super) use crate::decide::*;
pub(super) use crate::execute::Executor;
pub(super) use crate::world::*;
pub(super) use crate::{observe, render};
