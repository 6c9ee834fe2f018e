//! The operator's hooks. Unless a story says otherwise, each lets every node pass.

use async_trait::async_trait;
use jiff::Timestamp;
use roll::model::{HookAnswer, HookQuestion, Program};
use roll::{Hooks, Result};

use super::executor::Process;
use crate::{Call, World};

pub(super) type Behaviour = Box<dyn FnMut(&mut World, &str, &HookQuestion) -> HookAnswer>;

/// A call that reached its hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asked {
    pub at: Timestamp,
    /// The function's name, or the command's first word.
    pub hook: String,
    pub question: HookQuestion,
    pub answer: HookAnswer,
}

#[async_trait(?Send)]
impl Hooks for Process {
    async fn ask(&self, program: &Program, question: &HookQuestion) -> Result<HookAnswer> {
        let hook = match program {
            Program::Function(name) => name.clone(),
            Program::Command(words) => words[0].clone(),
        };
        let call = Call::AskHook { hook: hook.clone(), node: question.node.clone() };
        let question = question.clone();
        self.call(call, move |world| Ok(world.run_hook(hook, question))).await
    }
}

impl World {
    /// From now on, this answers for every hook, given its name.
    pub fn answer_hooks(
        &mut self,
        behaviour: impl FnMut(&mut World, &str, &HookQuestion) -> HookAnswer + 'static,
    ) {
        self.hooks = Some(Box::new(behaviour));
    }

    pub fn hook_calls(&self) -> &[Asked] {
        &self.referee.asked
    }

    fn run_hook(&mut self, hook: String, question: HookQuestion) -> HookAnswer {
        let mut behaviour = self.hooks.take();
        let answer =
            behaviour.as_mut().map_or(HookAnswer::Proceed, |it| it(self, &hook, &question));
        self.hooks = behaviour;
        self.note(|| format!("hook {hook} at {:?} of {}: {answer:?}", question.at, question.node));
        self.referee.asked.push(Asked { at: self.now(), hook, question, answer: answer.clone() });
        answer
    }
}
