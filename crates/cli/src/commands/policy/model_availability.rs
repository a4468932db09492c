//! Which models a run could use on this machine, worked out without calling any.

use shepherd_engine::runner::{Harness, Route};
use shepherd_model::{Price, SetupError};
use shepherd_policy::{Ladder, Policy, ROUND_CAP_WITH_NOTHING_CHEAPER, Role, Why};

use super::table::Table;
use crate::failure::Failure;
use crate::invocation::Invocation;

/// What is known of one model id.
#[derive(Debug, Default)]
pub(super) struct ModelStatus {
    pub(super) context: Option<u64>,
    pub(super) price: Option<Price>,
    pub(super) harness: Option<Harness>,
    pub(super) fault: Option<Fault>,
}

/// Why a model cannot be used. Models that lack the same key have equal faults.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Fault {
    pub(super) cause: String,
    pub(super) hint: Option<String>,
}

impl ModelStatus {
    fn of(id: &str, invocation: &Invocation) -> Self {
        let models = &invocation.models;
        if let Route::Harness { harness, .. } = models.harnesses.route(id, &models.providers) {
            let program = models.harnesses.program(harness, &invocation.environment.variables);
            let fault = program.err().map(|cause| Fault { cause, hint: None });
            return Self { harness: Some(harness), fault, ..Self::default() };
        }
        let error = match models.providers.resolve(id) {
            Ok(model) => {
                return Self {
                    context: Some(model.context_window()),
                    price: model.price(),
                    ..Self::default()
                };
            }
            Err(error) => error,
        };
        let fault = |cause| Some(Fault { cause, hint: error.hint() });
        let SetupError::MissingKey { id, variable } = &error else {
            return Self { fault: fault(error.to_string()), ..Self::default() };
        };
        // A team may want the price before it buys a key.
        let mut known = models.providers.list().into_iter().flat_map(|provider| provider.models);
        let (context, price) =
            known.find(|it| it.id == *id).map(|it| (it.context, it.price)).unwrap_or_default();
        Self { context, price, harness: None, fault: fault(format!("{variable} is not set")) }
    }
}

/// The ladder, and whether each of its models can be used.
pub(super) struct ModelAvailability {
    pub(super) ladder: Ladder,
    /// Each model that is a rung or is pinned to a role, once.
    pub(super) models: Vec<(String, ModelStatus)>,
    /// The model that the user named, if any.
    chosen: Option<String>,
}

impl ModelAvailability {
    pub(super) fn new(invocation: &Invocation, policy: &Policy) -> Result<Self, Failure> {
        let ladder = invocation.models.ladder(policy).ok_or_else(|| {
            let hint = "export ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --base-url URL --model NAME \
                        for a server of your own";
            Failure::new("no model is set up", hint.to_owned())
        })?;
        let mut models: Vec<(String, ModelStatus)> = Vec::new();
        for id in ladder.rungs().iter().chain(ladder.pins().values().map(|pin| &pin.value)) {
            if models.iter().all(|(listed, _)| listed != id) {
                models.push((id.clone(), ModelStatus::of(id, invocation)));
            }
        }
        Ok(Self { ladder, models, chosen: invocation.models.chosen.clone() })
    }

    pub(super) fn status(&self, id: &str) -> Option<&ModelStatus> {
        self.models.iter().find(|(listed, _)| listed == id).map(|(_, status)| status)
    }

    pub(super) fn is_usable(&self, id: &str) -> bool {
        self.status(id).is_some_and(|status| status.fault.is_none())
    }

    /// The model that a run would start `role` on, and why. Its first choice if none is usable.
    pub(super) fn seat(&self, role: &Role) -> (String, String) {
        let first = self.ladder.seat(role);
        let why = match (role, &first.why) {
            (Role::Verifier, Why::SecondRung) => {
                "the finder's rung, or one above it for a high finding".to_owned()
            }
            (_, why) => why.to_string(),
        };
        match self.ladder.chain(role).into_iter().find(|seat| self.is_usable(&seat.model)) {
            Some(seat) if seat == first => (first.model, why),
            Some(seat) => {
                (seat.model, format!("stands in for {} ({why}), which is unavailable", first.model))
            }
            None => (first.model, format!("{why}; unavailable")),
        }
    }

    pub(super) fn table(&self, roles: &[Role]) -> Table {
        let mut table = Table::indented();
        for role in roles {
            let (model, why) = self.seat(role);
            table.row(role, model, why);
        }
        table
    }

    /// Each cause that rules models out, with their ids.
    pub(super) fn faults(&self) -> Vec<(&Fault, Vec<&str>)> {
        let mut faults: Vec<(&Fault, Vec<&str>)> = Vec::new();
        for (id, fault) in
            self.models.iter().filter_map(|(id, status)| Some((id, status.fault.as_ref()?)))
        {
            match faults.iter_mut().find(|(listed, _)| *listed == fault) {
                Some((_, ids)) => ids.push(id),
                None => faults.push((fault, vec![id])),
            }
        }
        faults
    }

    pub(super) fn round_cap_note(&self) -> Option<String> {
        let any_usable = self.ladder.rungs().iter().any(|id| self.is_usable(id));
        (any_usable && self.ladder.nothing_cheaper(self.chosen.as_deref(), |id| self.is_usable(id)))
            .then(|| {
                format!(
                    "No model cheaper than yours is available, so a run stops after \
                     {ROUND_CAP_WITH_NOTHING_CHEAPER} rounds of fixes."
                )
            })
    }
}
