//! Notices another roller at work in a group.

use crate::decide::prelude::*;

/// A refresh kills nodes undrained. It is not ours to cancel, so we leave the field.
pub fn watch_for_refresh(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    group: &GroupName,
) -> Asked<()> {
    if let Some(id) = input.running_refresh(group.clone())? {
        // So that Restore gives back new nodes, and drains no old one.
        roll.group(group).new_nodes_at_fault = true;
        out.end(Cause::Refresh { group: group.clone(), id: id.clone() });
    }
    Ok(())
}
