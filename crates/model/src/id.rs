//! Reads a model id, and guesses what a wrong one was meant to be.

use crate::ProviderInfo;
use crate::catalogue::PRESETS;

/// Each alias, with its provider and the model that it stands for.
pub(crate) fn aliases() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    PRESETS.iter().flat_map(|(provider, preset)| {
        preset.aliases.iter().map(move |(alias, model)| (&**alias, &**provider, &**model))
    })
}

/// The provider's name and the name that goes on the wire. `anthropic/haiku` works like `haiku`.
pub(crate) fn split(id: &str) -> Option<(&str, &str)> {
    // Policies for jagreehal/shepherd write `provider:model`. `llama3:8b` is a model alone.
    let is_word =
        |(name, _): &(&str, &str)| name.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let parts = id.split_once(':').filter(is_word).or(id.split_once('/'));
    let aliased =
        aliases().find(|&(alias, provider, _)| id == alias || parts == Some((provider, alias)));
    match aliased {
        Some((_, provider, model)) => Some((provider, model)),
        None => parts.filter(|(provider, name)| !provider.is_empty() && !name.is_empty()),
    }
}

/// A valid id for one that has a typo in its provider or alias, or lacks its provider.
pub(crate) fn likely_meant(id: &str, providers: &[ProviderInfo]) -> Option<String> {
    if let Some((provider, name)) = id.split_once('/') {
        let provider = nearest(provider, providers.iter().map(|known| known.name.as_str()))?;
        return (!name.is_empty()).then(|| format!("{provider}/{name}"));
    }
    let offering = |is_like: &dyn Fn(&str) -> bool| {
        let offers = |provider: &&ProviderInfo| {
            let mut ids = provider.models.iter().filter_map(|model| model.id.split_once('/'));
            ids.any(|(_, name)| is_like(name))
        };
        let provider = providers.iter().filter(offers).min_by_key(|provider| !provider.ready)?;
        Some(format!("{}/{id}", provider.name))
    };
    offering(&|name| name == id)
        .or_else(|| nearest(id, aliases().map(|(alias, ..)| alias)).map(str::to_owned))
        .or_else(|| offering(&|name| name.split('-').next() == id.split('-').next()))
}

fn nearest<'a>(given: &str, words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let distances = words.map(|word| (strsim::osa_distance(&given, word), word));
    distances.filter(|(distance, word)| *distance <= word.len() / 3).min().map(|(_, word)| word)
}
