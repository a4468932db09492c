//! One call to a model: attempts, corrections and retries until there is a reply or an error.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant, SystemTime};

use shepherd_text::short_hash;

use crate::abilities::{Abilities, Feature, Lesson};
use crate::cancel::POLL;
use crate::fault::{Fault, Kind};
use crate::model::Profile;
use crate::retry::{Advice, Retries};
use crate::transport::{Arrival, Exchange};
use crate::wire::{self, Answer, Encoded, Metered, Stream, Target};
use crate::{
    Block, Budget, Cancel, Dialect, Event, Exhausted, Message, ModelError, Reply, Request, Usage,
};

/// After one call runs out of retries, others get a single attempt for this long. Otherwise every
/// runner of a large review would wait out the same outage in turn.
const OUTAGE_MEMORY: Duration = Duration::from_secs(30);
const LARGEST_ERROR_BODY: usize = 64 * 1024;

pub(crate) struct ModelCall<'a> {
    pub model: &'a Profile,
    pub request: &'a Request<'a>,
    pub budget: &'a Budget,
    pub cancel: &'a Cancel,
    pub events: &'a dyn Fn(Event),
}

/// Why an attempt gave no reply.
enum Setback {
    /// The run is over, whatever the server would have said.
    Stopped(ModelError),
    Failed(Fault, Advice),
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault, Advice::default())
    }
}

impl ModelCall<'_> {
    pub(crate) fn run(&self) -> Result<Reply, ModelError> {
        let (mut abilities, in_outage) = {
            let memory = self.model.memory.lock();
            (
                memory.abilities.clone(),
                memory.gave_up.is_some_and(|when| when.elapsed() < OUTAGE_MEMORY),
            )
        };
        let mut retries = Retries::new(if in_outage { 0 } else { self.model.server.max_retries });
        let mut lessons = Vec::new();
        loop {
            self.check_stop()?;
            self.budget.check()?;
            let mut stream = Stream::new(self.model.api);
            let (fault, advice) = match self.attempt(&abilities, &mut stream) {
                Ok(reply) => {
                    self.remember(&abilities, &lessons);
                    return Ok(reply);
                }
                Err(Setback::Stopped(error)) => return Err(error),
                Err(Setback::Failed(fault, advice)) => (fault, advice),
            };
            let discard = || stream.began().then(|| (self.events)(Event::Discard));
            if let Some(lesson) = self.correction(&abilities, &fault, &lessons) {
                abilities.learn(&lesson);
                lessons.push(lesson);
                discard();
            } else if let Some(delay) = retries.next(fault.kind, advice, fastrand::f64()) {
                discard();
                let reason = self.model.server.quote(&fault.message);
                (self.events)(Event::Retrying { attempt: retries.made, delay, reason });
                self.wait(delay)?;
            } else {
                return Err(self.give_up(&fault, advice, retries.made));
            }
        }
    }

    fn encode(&self, abilities: &Abilities) -> Encoded {
        let Profile { id, name, api, server, .. } = self.model;
        wire::encode(
            self.request,
            Target { id, name, api: *api, dialect: server.dialect, abilities },
        )
    }

    fn attempt(&self, abilities: &Abilities, stream: &mut Stream) -> Result<Reply, Setback> {
        let Encoded { body, binding, answers_by_call } = self.encode(abilities);
        let exchange = self.model.server.post(self.model.api, self.request.cache_key, body);
        let outcome = self.receive(&exchange, stream);
        drop(exchange);
        let metered =
            stream.metered().or_else(|| outcome.as_ref().ok().map(|answer| self.estimate(answer)));
        let (usage, usd) = metered.map(|metered| self.charge(metered)).unwrap_or_default();
        let Answer { mut blocks, stop } =
            if answers_by_call { outcome?.with_call_as_text() } else { outcome? };
        self.check_prompt_was_read(&usage)?;
        self.label(&mut blocks, &binding);
        Ok(Reply { blocks, stop, usage, usd })
    }

    fn receive(&self, exchange: &Exchange, stream: &mut Stream) -> Result<Answer, Setback> {
        while !stream.is_done() {
            match self.next(exchange)? {
                Arrival::Head { status: 200..300, .. } => {}
                Arrival::Head { status, headers } => {
                    let fault = Fault::from_response(status, &self.error_body(exchange)?);
                    return Err(Setback::Failed(fault, Advice::read(&headers, SystemTime::now())));
                }
                Arrival::Bytes(bytes) => stream.push(&bytes, self.events)?,
                Arrival::End => return Ok(stream.finish(self.events)?),
                // A connection that breaks after the model has finished costs only the token counts.
                Arrival::Failed(fault) => {
                    return Ok(stream.finish(self.events).map_err(|_| fault)?);
                }
            }
        }
        exchange.release();
        Ok(stream.finish(self.events)?)
    }

    fn error_body(&self, exchange: &Exchange) -> Result<Vec<u8>, Setback> {
        let mut body = Vec::new();
        while body.len() < LARGEST_ERROR_BODY
            && let Arrival::Bytes(bytes) = self.next(exchange)?
        {
            body.extend(bytes);
        }
        Ok(body)
    }

    fn next(&self, exchange: &Exchange) -> Result<Arrival, Setback> {
        loop {
            self.check_stop().map_err(Setback::Stopped)?;
            if let Some(arrival) = exchange.next(POLL) {
                return Ok(arrival);
            }
        }
    }

    fn check_stop(&self) -> Result<(), ModelError> {
        if self.cancel.is_cancelled() {
            return Err(ModelError::Cancelled);
        }
        Ok(self.budget.check_deadline()?)
    }

    fn wait(&self, delay: Duration) -> Result<(), ModelError> {
        if self.budget.limits().deadline.is_some_and(|deadline| Instant::now() + delay >= deadline)
        {
            return Err(Exhausted::Deadline.into());
        }
        self.budget.check()?;
        self.cancel.sleep(delay).then_some(()).ok_or(ModelError::Cancelled)
    }

    fn estimate(&self, answer: &Answer) -> Metered {
        self.notify("reports no token counts, so they are estimated");
        let output_tokens = Message::Assistant { blocks: answer.blocks.clone() }.estimate_tokens();
        Metered {
            usage: Usage {
                input_tokens: self.request.estimate_tokens(),
                output_tokens,
                ..Usage::default()
            },
            usd: None,
        }
    }

    fn charge(&self, Metered { usage, usd }: Metered) -> (Usage, Option<f64>) {
        let usd = usd.or(self.model.price.map(|price| price.cost(&usage)));
        if usd.is_none() && self.budget.limits().usd.is_some() {
            self.notify("has no known price, so the USD limit does not count it; set its `price` in your config");
        }
        self.budget.charge(usage, usd);
        (self.events)(Event::Charged { usage, usd });
        (usage, usd)
    }

    /// Ollama cuts a prompt down to its context size without a word, and a reply to part of a
    /// prompt must not pass for a reply to all of it.
    fn check_prompt_was_read(&self, usage: &Usage) -> Result<(), Fault> {
        if self.model.server.dialect != Dialect::Ollama {
            return Ok(());
        }
        let (read, estimate) = (usage.input_tokens, self.request.estimate_tokens());
        let fills_a_usual_window = read.next_power_of_two() - read <= 8;
        if read >= 1024
            && (read * 3 < estimate || (fills_a_usual_window && read * 3 < estimate * 2))
        {
            let message = format!(
                "the server read {read} of about {estimate} tokens; raise OLLAMA_CONTEXT_LENGTH"
            );
            return Err(Fault::new(Kind::Overflow(Some(read.next_power_of_two())), message));
        }
        Ok(())
    }

    /// Binds reasoning to its place, and gives each call an id of its own: some servers send none,
    /// or number them afresh in every reply.
    fn label(&self, blocks: &mut [Block], binding: &str) {
        let earlier = self.request.messages.iter().flat_map(Message::tool_calls);
        let mut taken: HashSet<_> = earlier.map(|call| call.id.clone()).collect();
        for (index, block) in blocks.iter_mut().enumerate() {
            match block {
                Block::Reasoning(reasoning) => {
                    reasoning.model.clone_from(&self.model.id);
                    binding.clone_into(&mut reasoning.binding);
                }
                Block::ToolCall(call) if call.id.is_empty() || !taken.insert(call.id.clone()) => {
                    call.id = format!("call_{}", short_hash(format!("{binding} {index}")));
                }
                Block::Text { .. } | Block::ToolCall(_) => {}
            }
        }
    }

    /// An untried change that the server's complaint points to, and that alters the request.
    fn correction(&self, abilities: &Abilities, fault: &Fault, tried: &[Lesson]) -> Option<Lesson> {
        if fault.kind != Kind::Invalid {
            return None;
        }
        let bindings =
            self.request.messages.iter().flat_map(Message::blocks).filter_map(
                |block| match block {
                    Block::Reasoning(reasoning) => Some(reasoning.binding.clone()),
                    Block::Text { .. } | Block::ToolCall(_) => None,
                },
            );
        let suspects = abilities.suspects(
            &fault.message,
            self.request.thinking,
            bindings.collect::<BTreeSet<_>>(),
        );
        let rejected = self.encode(abilities).body;
        suspects.into_iter().filter(|lesson| !tried.contains(lesson)).find(|lesson| {
            let mut corrected = abilities.clone();
            corrected.learn(lesson);
            self.encode(&corrected).body != rejected
        })
    }

    /// Keeps the corrections that led to a reply, and says where the request differed from what was asked.
    fn remember(&self, abilities: &Abilities, lessons: &[Lesson]) {
        {
            let mut memory = self.model.memory.lock();
            memory.gave_up = None;
            lessons.iter().for_each(|lesson| memory.abilities.learn(lesson));
        }
        let level = self.request.thinking;
        let was_rejected = lessons
            .iter()
            .any(|lesson| matches!(lesson, Lesson::WithoutEffort(_) | Lesson::NoThinking));
        match abilities.effort(level) {
            Some(effort) if was_rejected || !level.is_met_by(effort) => {
                self.notify(&format!(
                    "does not take thinking level `{level}`; used `{}`",
                    effort.as_str()
                ));
            }
            None if was_rejected => self.notify("takes no thinking level; used its default"),
            _ => {}
        }
        if lessons.contains(&Lesson::Without(Feature::Schema)) {
            self.notify("rejected a response schema; asked for the format in the prompt instead");
        }
    }

    fn notify(&self, text: &str) {
        let is_new = self.model.memory.lock().notices_given.insert(text.to_owned());
        if is_new {
            (self.events)(Event::Notice(format!("{} {text}", self.model.id)));
        }
    }

    fn give_up(&self, fault: &Fault, advice: Advice, retries: u32) -> ModelError {
        let server = &self.model.server;
        let (model, url) = (self.model.id.clone(), server.url.endpoint(self.model.api));
        let mut message = server.quote(&fault.message);
        if matches!(
            fault.kind,
            Kind::RateLimited | Kind::Outage | Kind::Unreachable | Kind::Stalled
        ) && retries > 0
        {
            self.model.memory.lock().gave_up = Some(Instant::now());
            message += &format!(", after {} attempts", retries + 1);
        }
        if let Some(after) = advice.after.filter(|after| after.as_secs() > 0) {
            message += &format!("; it asks to wait {} s", after.as_secs());
        }
        match fault.kind {
            Kind::UnknownModel => ModelError::UnknownModel { model, message },
            Kind::BadKey => ModelError::BadKey {
                model,
                variable: server.key.as_ref().map(|key| key.variable.clone()),
                message,
            },
            Kind::NoMoney => ModelError::NoMoney { model, message },
            Kind::Overflow(context) => {
                let known = &mut self.model.memory.lock().abilities.context;
                *known = context.map_or(*known, |context| context.min(*known));
                ModelError::Overflow { model, context, message }
            }
            Kind::Refusal => ModelError::Refusal { model, message },
            Kind::RateLimited => ModelError::RateLimited { model, message },
            Kind::Outage | Kind::Unreachable | Kind::Stalled => {
                ModelError::Outage { model, url, message }
            }
            Kind::Invalid | Kind::WrongEndpoint => ModelError::Rejected { model, url, message },
        }
    }
}
