//! Persistent volumes whose only copy is on a node's own disk.

use anyhow::Result;

use crate::{json::text, world::World};

const HOST: &str = "/spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/values/0";

/// The names of the local volumes whose machine has power.
pub(super) fn local_volumes(world: &World) -> Result<Vec<String>> {
    let machines = world.machines();
    let mut volumes = world.kubernetes().list("/api/v1/persistentvolumes")?;
    volumes.retain(|volume| {
        let host = text(volume, HOST);
        volume["spec"]["local"].is_object() && machines.iter().any(|it| it.node == host)
    });
    Ok(volumes.iter().map(|volume| text(volume, "/metadata/name")).collect())
}
