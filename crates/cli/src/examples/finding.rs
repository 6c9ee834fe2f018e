//! Finds the requests and commands in a page.

use roll::request::FIELDS;

/// How the JSON and YAML blocks that hold something else begin. Any other counts as a request.
const OTHER_BLOCKS: [&str; 3] = ["apiVersion:", "metadata:", "- rolearn:"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Fenced JSON or YAML.
    Block,
    /// Fields in a sentence.
    Inline,
    /// The template's `DefaultRequest`.
    Parameter,
    /// The construct's `defaultRequest`.
    Prop,
    Command,
    DropIn,
}

impl Form {
    pub const ALL: [Self; 6] =
        [Self::Block, Self::Inline, Self::Parameter, Self::Prop, Self::Command, Self::DropIn];
}

pub struct Example {
    pub form: Form,
    pub text: String,
}

pub fn in_markdown(page: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for prose in page.split("```").step_by(2) {
        for code in prose.split('`').skip(1).step_by(2) {
            let code = code.replace('\n', " ");
            examples.extend(command(&code).or_else(|| inline_fields(&code)));
        }
    }
    for block in page.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap_or_default();
        let is_other = OTHER_BLOCKS.iter().any(|start| body.trim_start().starts_with(start));
        match language {
            "json" | "jsonc" | "yaml" | "yml" if !is_other => {
                examples.push(Example { form: Form::Block, text: body.to_owned() });
            }
            "sh" | "bash" => examples.extend(in_shell(body)),
            _ => {}
        }
    }
    for object in objects_after("DefaultRequest=", page) {
        examples.push(Example { form: Form::Parameter, text: object.replace("\\\"", "\"") });
    }
    for object in objects_after("defaultRequest: ", page) {
        examples.push(Example { form: Form::Prop, text: with_plain_durations(object) });
    }
    examples
}

pub fn in_shell(script: &str) -> Vec<Example> {
    script.replace("\\\n", " ").lines().filter_map(command).collect()
}

fn command(line: &str) -> Option<Example> {
    let form = match line.trim().split_once(' ')?.0 {
        "noderoll" => Form::Command,
        "eks_rolling_update.py" => Form::DropIn,
        _ => return None,
    };
    Some(Example { form, text: line.to_owned() })
}

/// Without what is meant for the shell: quotes, comments, redirections and pipes.
pub fn words(line: &str) -> impl Iterator<Item = String> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is not closed in {line}"));
    words
        .into_iter()
        .take_while(|it| !it.starts_with(['<', '>', '|', '&']) && !it.starts_with("2>"))
}

/// Code whose first key is a field of the request, in any case.
fn inline_fields(code: &str) -> Option<Example> {
    let key = code.split_once(": ")?.0.trim_matches(['{', '"', ' ']);
    let is_field = FIELDS.iter().any(|field| field.name.eq_ignore_ascii_case(key));
    is_field.then(|| Example { form: Form::Inline, text: code.to_owned() })
}

fn objects_after<'a>(marker: &str, page: &'a str) -> Vec<&'a str> {
    let mut objects = Vec::new();
    for rest in page.split(marker).skip(1).filter(|rest| rest.starts_with('{')) {
        let mut depth = 0;
        let end = rest.find(|c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        });
        objects.push(end.map_or(rest, |end| &rest[..=end]));
    }
    objects
}

/// `Duration.minutes(30)` becomes `30m`, which makes the object YAML.
fn with_plain_durations(object: &str) -> String {
    let mut parts = object.split("Duration.");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (unit, rest) = part.split_once('(').unwrap();
        let (amount, rest) = rest.split_once(')').unwrap();
        plain.extend([amount, &unit[..1], rest]);
    }
    plain
}
