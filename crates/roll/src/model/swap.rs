//! Pointing a group at another version: for a pin, and to lift it again.

use serde::{Deserialize, Serialize};

use super::{Group, Override, Source};

/// One of the places where a group names what it launches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Swap {
    /// The instance type of an override with its own template, or empty for one by requirements.
    /// `None` for the group's own template or launch configuration.
    pub of_override: Option<String>,
    pub from: Source,
    pub to: Source,
}

/// A launch to try, without making it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    pub source: Source,
    pub subnet: Option<String>,
    pub instance_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launchable {
    Yes,
    /// The launch configuration has been deleted.
    Gone,
    ImageGone(String),
    /// With the right that the caller lacks.
    Denied(String),
}

impl Launchable {
    /// For a role that cannot try a launch, and knows whether the role that rolls could.
    pub fn presumed(may_pin: bool) -> Self {
        if may_pin { Self::Yes } else { Self::Denied("ec2:RunInstances".to_owned()) }
    }
}

impl Swap {
    pub fn reversed(&self) -> Self {
        Self { of_override: self.of_override.clone(), from: self.to.clone(), to: self.from.clone() }
    }

    /// Whether it is about this override, as that is now.
    pub fn fits(&self, entry: &Override) -> bool {
        self.of_override.as_deref() == Some(entry.instance_type.as_deref().unwrap_or_default())
            && entry.template.clone().is_some_and(|it| Source::Template(it).is_same(&self.from))
    }

    /// Whether the group still names `from` in this place.
    pub fn applies_to(&self, group: &Group) -> bool {
        match self.of_override {
            None => group.source.is_same(&self.from),
            Some(_) => group.overrides.iter().any(|it| self.fits(it)),
        }
    }
}

impl Source {
    /// Whether both name one template, at whatever versions, or one launch configuration.
    pub fn is_kin(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Template(a), Self::Template(b)) if a.id.is_empty() || b.id.is_empty() => {
                a.name == b.name
            }
            (Self::Template(a), Self::Template(b)) => a.id == b.id,
            _ => self == other,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.is_kin(other)
            && self.template().map(|it| &it.version) == other.template().map(|it| &it.version)
    }

    pub fn template(&self) -> Option<&super::TemplateRef> {
        let Self::Template(template) = self else { return None };
        Some(template)
    }
}

impl Group {
    /// The template of a mixed policy need not name an instance type.
    pub fn trial(&self, source: &Source, of_override: Option<&str>) -> Trial {
        let plain = self.overrides.iter().filter(|it| it.template.is_none());
        let mut types =
            of_override.into_iter().chain(plain.filter_map(|it| it.instance_type.as_deref()));
        let instance_type = types.find(|it| !it.is_empty()).map(str::to_owned);
        Trial { source: source.clone(), subnet: self.subnet.clone(), instance_type }
    }

    /// As it is after those of the swaps that apply to it.
    pub fn swapped(&self, swaps: &[Swap]) -> Self {
        let mut group = self.clone();
        if let Some(swap) = swaps.iter().find(|it| it.of_override.is_none() && it.applies_to(self))
        {
            group.source = swap.to.clone();
        }
        for entry in &mut group.overrides {
            if let Some(swap) = swaps.iter().find(|it| it.fits(entry)) {
                entry.template = swap.to.template().cloned();
            }
        }
        group
    }
}
