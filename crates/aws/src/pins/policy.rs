//! Sends a mixed instances policy back as it was read, but for its templates' versions.
//!
//! A request's parameters have the names of the reply's elements. Going by those, and not by the
//! SDK's types, keeps the fields that this SDK version does not know.

use form_urlencoded::Serializer;
use roll::model::{Group, TemplateRef};
use roxmltree::{Document, Node};

use super::id_or_name;

const POLICY: &str = "MixedInstancesPolicy";
const TEMPLATE: &str = "LaunchTemplateSpecification";

/// `group` is the one in `reply`, with the versions that are wanted.
pub(super) fn as_query(reply: &str, group: &Group) -> Option<String> {
    let document = Document::parse(reply).ok()?;
    let policy = document.descendants().find(|it| it.has_tag_name(POLICY))?;
    let mut parameters = Vec::new();
    flatten(policy, POLICY.to_owned(), &mut parameters);

    let mut query = Serializer::new(String::new());
    query.extend_pairs(parameters);
    let mut name = |place: String, template: &TemplateRef| {
        let (id, name) = id_or_name(template);
        let fields = [
            ("LaunchTemplateId", id),
            ("LaunchTemplateName", name),
            ("Version", Some(template.version.clone())),
        ];
        query.extend_pairs(fields.into_iter().filter_map(|(field, value)| {
            Some((format!("{POLICY}.LaunchTemplate{place}.{TEMPLATE}.{field}"), value?))
        }));
    };
    name(String::new(), group.source.template()?);
    for (number, entry) in (1..).zip(&group.overrides) {
        entry.template.iter().for_each(|it| name(format!(".Overrides.member.{number}"), it));
    }
    Some(query.finish())
}

/// All but what names a template.
fn flatten(node: Node, path: String, parameters: &mut Vec<(String, String)>) {
    let is_known = ["LaunchTemplateId", "LaunchTemplateName", "Version"]
        .iter()
        .any(|it| path.ends_with(&format!("{TEMPLATE}.{it}")));
    if node.first_element_child().is_none() {
        let value = node.text().filter(|it| !it.trim().is_empty() && !is_known);
        return parameters.extend(value.map(|it| (path, it.to_owned())));
    }
    for (number, child) in (1..).zip(node.children().filter(Node::is_element)) {
        match child.tag_name().name() {
            "member" => flatten(child, format!("{path}.member.{number}"), parameters),
            name => flatten(child, format!("{path}.{name}"), parameters),
        }
    }
}

#[cfg(test)]
mod tests {
    use roll::model::{Override, Source};

    use super::*;

    #[test]
    fn all_but_the_versions_goes_back_as_it_came() {
        let named = |id| {
            format!(
                "<{TEMPLATE}><LaunchTemplateId>{id}</LaunchTemplateId><LaunchTemplateName>n</LaunchTemplateName><Version>$Latest</Version></{TEMPLATE}>"
            )
        };
        let reply = format!(
            "<Reply xmlns='urn:x'><{POLICY}><LaunchTemplate>{}<Overrides>
               <member><InstanceType>m7i.large</InstanceType></member>
               <member><InstanceType>m7g.large</InstanceType>{}</member>
             </Overrides></LaunchTemplate>
             <Later><Kinds><member>a&amp;b</member></Kinds><Empty/></Later></{POLICY}></Reply>",
            named("lt-1"),
            named("lt-2"),
        );
        let template = |id: &str, version: &str| TemplateRef {
            id: id.into(),
            name: "n".into(),
            version: version.into(),
        };
        let own = Override { template: Some(template("lt-2", "4")), ..Override::default() };
        let source = Source::Template(template("lt-1", "$Latest"));
        let group = Group { source, overrides: vec![Override::default(), own], ..Group::default() };

        let query = as_query(&reply, &group).unwrap().replace(POLICY, "").replace(TEMPLATE, "T");

        assert_eq!(
            query.split('&').collect::<Vec<_>>(),
            [
                ".LaunchTemplate.Overrides.member.1.InstanceType=m7i.large",
                ".LaunchTemplate.Overrides.member.2.InstanceType=m7g.large",
                ".Later.Kinds.member.1=a%26b",
                ".LaunchTemplate.T.LaunchTemplateId=lt-1",
                ".LaunchTemplate.T.Version=%24Latest",
                ".LaunchTemplate.Overrides.member.2.T.LaunchTemplateId=lt-2",
                ".LaunchTemplate.Overrides.member.2.T.Version=4",
            ]
        );
        assert_eq!(as_query("<Reply>", &group), None);
    }
}
