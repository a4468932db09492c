//! An evaluation's price and its results, for the terminal.

use shepherd_engine::eval::{COLUMNS, Evaluation, Results};
use shepherd_text::count;
use textwrap::core::display_width;

use crate::commands::policy::preview::cost::Estimate;
use crate::failure::Failure;
use crate::terminal::{BOLD, CAUTION, DIM, inert};

/// Each pending review may have a reason of its own.
const MOST_REASONS: usize = 5;

/// What the reviews that are still to be made would cost.
pub(super) fn price(evaluation: &Evaluation) -> Result<String, Failure> {
    let configurations = evaluation.configurations()?;
    let mut estimates = Vec::from_iter(configurations.iter().map(|_| (0, Estimate::default())));
    evaluation.preview(|index, run, preview| {
        let Some((reviews, estimate)) = estimates.get_mut(index) else { return };
        *reviews += 1;
        for lens in &preview.lenses {
            let model =
                run.models_for(&lens.role).into_iter().find(|it| run.dispatcher.is_set_up(it));
            estimate.add(&lens.role, lens, model.and_then(|model| run.dispatcher.price(&model)));
        }
    })?;
    let mut text =
        format!("{BOLD}Estimated price{BOLD:#} of {}\n", count(evaluation.cases.len(), "case"));
    for (configuration, (reviews, estimate)) in configurations.iter().zip(&estimates) {
        let price = match reviews {
            0 => "every review is kept from an earlier run".to_owned(),
            _ => format!("{} to make, {}", count(*reviews, "review"), estimate.describe()),
        };
        text += &format!("  {}\n", inert(&format!("{configuration}: {price}")));
    }
    let judge =
        evaluation.judge.as_ref().map(|it| format!(", and the judge, {}", inert(&it.model)));
    text += &format!(
        "  Not counted: files that reviewers open, verifying{}\n",
        judge.unwrap_or_default()
    );
    text += &format!("  It stops at ${:.2}, which --max-usd sets", evaluation.usd);
    if estimates.iter().map(|(_, estimate)| estimate.usd).sum::<f64>() > evaluation.usd {
        text += &format!("{CAUTION}, and so before the end{CAUTION:#}");
    }
    Ok(text + "\n")
}

pub(super) fn results(results: &Results) -> String {
    let scores =
        results.configurations.iter().map(|it| it.cells().map(|cell| inert(&cell).into_owned()));
    let rows = Vec::from_iter([COLUMNS.map(str::to_owned)].into_iter().chain(scores));
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        let padded = row.iter().enumerate().map(|(column, cell)| {
            let widest = rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0);
            format!("{cell}{}", " ".repeat(widest - display_width(cell) + 2))
        });
        let style = if number == 0 { BOLD } else { anstyle::Style::new() };
        text += &format!("{style}{}{style:#}\n", String::from_iter(padded).trim_end());
    }
    let proved = results.cases.iter().filter(|it| it.case.proved).count();
    text += &format!(
        "{DIM}Ranges are 95% intervals. Culprits proved by a test: {proved} of {}. Spent now: {}.{DIM:#}\n\n{}\n",
        results.cases.len(),
        results.spent,
        inert(&results.choice.reason),
    );
    let pending = results.pending();
    for (reason, number) in pending.iter().take(MOST_REASONS) {
        text += &format!(
            "{CAUTION}pending{CAUTION:#}: {}: {}\n",
            count(*number, "review"),
            inert(reason)
        );
    }
    if !pending.is_empty() {
        let reviews = count(pending.iter().map(|(_, number)| number).sum(), "pending review");
        text += &format!(
            "The figures leave out {reviews}. Run this again, without --fresh, to go on.\n"
        );
    }
    text
}
