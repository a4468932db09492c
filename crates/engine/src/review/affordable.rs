//! Refuses a change whose first reading alone would pass the budget, before anything is spent.

use std::collections::BTreeMap;

use shepherd_model::{Usage, estimate_tokens};
use shepherd_text::some_of;

use super::lens::Lens;
use super::plan::Plan;
use crate::base::{Error, Result};
use crate::run::Run;

/// The estimate is the least that it could cost: the edits alone, once for each model that reads them.
pub(super) fn check(run: &Run, plan: &Plan, lenses: &[Lens]) -> Result<()> {
    if !run.recorder.calls().is_empty() || run.budget.check().is_err() {
        return Ok(());
    }
    let mut readers: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    for lens in lenses {
        let mut models = run.models_for(&lens.role()).into_iter();
        let model = models.find(|model| run.dispatcher.context_window(model).is_ok());
        model.into_iter().for_each(|model| readers.entry(model).or_default().push(&lens.name));
    }
    let size = |rows: &[String]| rows.iter().map(|row| estimate_tokens(row)).sum::<u64>();
    let mut files: Vec<_> = plan
        .views
        .iter()
        .zip(&plan.pending)
        .map(|(view, it)| (size(&view.rows), view, it))
        .collect();
    let (mut tokens, mut usd) = (0, 0.0);
    for (model, names) in readers {
        let read =
            files.iter().filter(|(.., file)| file.lenses.iter().any(|it| names.contains(&it)));
        let input_tokens: u64 = read.map(|(size, ..)| size).sum();
        // Some prices rise with the length of one request, and the parts are short.
        let thousand = Usage { input_tokens: 1_000, ..Usage::default() };
        let price = run.dispatcher.price(&model).map_or(0.0, |price| price.cost(&thousand));
        tokens += input_tokens;
        usd += price * input_tokens as f64 / 1_000.0;
    }
    let limits = run.budget.limits();
    let (excess, way_out) = match (limits.usd, limits.tokens) {
        (Some(most), _) if usd > most => (
            format!("${usd:.2}, and the budget is ${most:.2}"),
            "pass --max-usd, or raise `budget.usd`",
        ),
        (_, Some(most)) if tokens > most => {
            (format!("{tokens} tokens, and the budget is {most}"), "raise `budget.tokens`")
        }
        _ => return Ok(()),
    };
    files.sort_by_key(|(size, ..)| std::cmp::Reverse(*size));
    let largest = some_of(&Vec::from_iter(files.iter().map(|(_, view, _)| view.path.to_string())));
    Err(Error::Refused {
        problem: format!(
            "reading this change would take at least {excess}, so nothing was spent. Its largest files are {largest}"
        ),
        hint: format!(
            "{way_out} in the policy; list generated files under `ignore`; or split the change"
        ),
    })
}
