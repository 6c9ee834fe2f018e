//! Auto Scaling's calls that change a group's settings.

use crate::{Account, ApiError, Group, LaunchSource, PROCESSES, Tag};

/// UpdateAutoScalingGroup changes only the fields that are set.
#[derive(Clone, Debug, Default)]
pub struct GroupUpdate {
    pub min: Option<u32>,
    pub max: Option<u32>,
    pub desired: Option<u32>,
    pub new_instances_protected: Option<bool>,
    pub source: Option<LaunchSource>,
}

impl Account {
    pub fn set_desired_capacity(&mut self, group: &str, desired: u32) -> Result<(), ApiError> {
        let Group { min, max, .. } = *self.writable(group)?;
        if desired > max {
            return Err(ApiError::validation(format!(
                "New SetDesiredCapacity value {desired} is above max value {max} for the AutoScalingGroup."
            )));
        }
        if desired < min {
            return Err(ApiError::validation(format!(
                "New SetDesiredCapacity value {desired} is below min value {min} for the AutoScalingGroup."
            )));
        }
        self.write(group, |group| group.desired = desired)
    }

    /// Without `desired`, new bounds drag desired capacity along.
    pub fn update_auto_scaling_group(
        &mut self,
        group: &str,
        update: GroupUpdate,
    ) -> Result<(), ApiError> {
        let found = self.writable(group)?;
        let (min, max) = (update.min.unwrap_or(found.min), update.max.unwrap_or(found.max));
        if min > max {
            return Err(ApiError::validation(format!(
                "Max bound, {max}, must be greater than or equal to min bound, {min}"
            )));
        }
        let desired = update.desired.unwrap_or(found.desired.clamp(min, max));
        if !(min..=max).contains(&desired) {
            return Err(ApiError::validation(format!(
                "Desired capacity:{desired} must be between the specified min size:{min} and max size:{max}"
            )));
        }
        for template in update.source.iter().flat_map(LaunchSource::templates) {
            let version = self
                .launch_template(&template.id)
                .and_then(|found| found.version(template.version));
            version.map_err(|error| ApiError::validation(error.message))?;
        }
        self.write(group, |group| {
            (group.min, group.max, group.desired) = (min, max, desired);
            if let Some(protected) = update.new_instances_protected {
                group.new_instances_protected = protected;
            }
            if let Some(source) = update.source {
                group.source = source;
            }
        })
    }

    /// No processes means all of them.
    pub fn suspend_processes(&mut self, group: &str, processes: &[String]) -> Result<(), ApiError> {
        let processes = named_or_all(processes)?;
        self.write(group, |group| group.suspended.extend(processes))
    }

    /// No processes means all of them.
    pub fn resume_processes(&mut self, group: &str, processes: &[String]) -> Result<(), ApiError> {
        let processes = named_or_all(processes)?;
        self.write(group, |group| group.suspended.retain(|process| !processes.contains(process)))
    }

    pub fn create_or_update_tags(
        &mut self,
        group: &str,
        tags: Vec<(String, Tag)>,
    ) -> Result<(), ApiError> {
        self.write(group, |group| group.tags.extend(tags))
    }

    pub fn delete_tags(&mut self, group: &str, keys: &[String]) -> Result<(), ApiError> {
        self.write(group, |group| group.tags.retain(|key, _| !keys.contains(key)))
    }

    pub(crate) fn writable(&self, name: &str) -> Result<&Group, ApiError> {
        let group = self.state(name)?.group.as_ref();
        if group.deleting {
            return Err(ApiError::validation(format!(
                "AutoScalingGroup {name} is pending delete."
            )));
        }
        Ok(group)
    }

    fn write(&mut self, name: &str, change: impl FnOnce(&mut Group)) -> Result<(), ApiError> {
        self.writable(name)?;
        change(self.group_mut(name)?);
        self.settle(name);
        Ok(())
    }
}

fn named_or_all(processes: &[String]) -> Result<Vec<String>, ApiError> {
    if let Some(unknown) = processes.iter().find(|process| !PROCESSES.contains(&process.as_str())) {
        return Err(ApiError::validation(format!("Invalid scaling process: {unknown}")));
    }
    Ok(if processes.is_empty() {
        PROCESSES.map(str::to_owned).to_vec()
    } else {
        processes.to_vec()
    })
}
