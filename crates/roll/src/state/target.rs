//! What a group would launch today.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Source, TemplateRef};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub(crate) base: Launch,
    /// Of a mixed-instances policy, where they differ from the base.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) overrides: BTreeSet<(Option<String>, Launch)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Launch {
    Configuration(String),
    Template {
        id: String,
        name: String,
        version: u64,
        /// Only where the image can change without a new version.
        image: Option<String>,
    },
    #[default]
    Missing,
}

impl Target {
    /// Changes exactly when what a launch would use changes.
    pub fn fingerprint(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(crate) fn launches(&self) -> impl Iterator<Item = &Launch> {
        std::iter::once(&self.base).chain(self.overrides.iter().map(|(_, launch)| launch))
    }

    /// Each template at its version's number.
    pub(crate) fn sources(&self) -> Vec<Source> {
        let source = |launch: &Launch| match launch.clone() {
            Launch::Configuration(name) => Some(Source::Configuration(name)),
            Launch::Template { id, name, version, .. } => {
                Some(Source::Template(TemplateRef { id, name, version: version.to_string() }))
            }
            Launch::Missing => None,
        };
        self.launches().filter_map(source).collect()
    }

    pub(crate) fn is_missing(&self) -> bool {
        self.launches().any(|launch| *launch == Launch::Missing)
    }

    pub(crate) fn depends_on_image(&self) -> bool {
        self.launches().any(|launch| matches!(launch, Launch::Template { image: Some(_), .. }))
    }
}
