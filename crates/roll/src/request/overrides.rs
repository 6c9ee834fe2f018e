//! Settings for some groups, laid over the request's own.

use serde_json::{Map, Value, json};

use super::forms::{self, Parsed};
use super::{BY_GROUP, Field, GroupSettings, Request, names};
use crate::model::GroupName;

#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    /// Names or patterns. Never empty.
    pub groups: Vec<GroupName>,
    /// In their canonical form, and known to be valid.
    fields: Map<String, Value>,
}

impl Override {
    pub(super) fn read(value: &Value) -> Parsed<Self> {
        let form = r#"an object such as {"groups": ["web-*"], "maxSurge": 1}"#;
        let entries = value.as_object().ok_or_else(|| forms::expected(form, value))?;
        let (mut groups, mut fields, mut trial) = (Vec::new(), Map::new(), Request::new(""));
        for (name, value) in entries {
            if name == "groups" {
                groups =
                    forms::list(value, names::group).map_err(|it| forms::in_field(name, it))?;
            } else if let Some(field) = Field::named(name).filter(|it| it.is_by_group()) {
                if !value.is_null() {
                    (field.read)(&mut trial, value).map_err(|it| forms::in_field(name, it))?;
                    fields.insert(name.clone(), (field.write)(&trial));
                }
            } else if Field::named(name).is_some() {
                let problem = "it holds for the whole roll, and cannot differ by group; move it out of overrides";
                return Err(forms::in_field(name, problem.to_owned()));
            } else if value.is_object() {
                // A map from groups to their settings.
                return Err(format!("expected {form}, but got the key {}", forms::quoted(name)));
            } else {
                return Err(forms::unknown_field(name, &[&["groups"], &BY_GROUP[..]].concat()));
            }
        }
        if groups.is_empty() {
            return Err(
                r#"groups is required: give names or patterns, such as ["web-*"]"#.to_owned()
            );
        }
        Ok(Self { groups, fields })
    }

    pub(super) fn to_json(&self) -> Value {
        let mut fields = self.fields.clone();
        fields.insert("groups".to_owned(), json!(self.groups));
        fields.into()
    }

    pub fn covers(&self, group: &GroupName) -> bool {
        self.groups.iter().any(|it| names::matches_pattern(it.as_str(), group.as_str()))
    }

    pub(super) fn sets(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }

    pub(super) fn over(&self, defaults: GroupSettings) -> GroupSettings {
        let mut request = Request { defaults, ..Request::new("") };
        for (field, value) in
            self.fields.iter().filter_map(|(name, it)| Some((Field::named(name)?, it)))
        {
            // It has been read once already.
            let _ = (field.read)(&mut request, value);
        }
        request.defaults
    }
}
