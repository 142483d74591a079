//! The sessions of a history or a snapshot, grouped into conversations.

use std::collections::{BTreeMap, HashMap};

use super::census::{Census, Part};
use crate::hermes::schema::lineage::Relation;
use crate::state::error::{Error, Result};

/// How many candidates an ambiguous id lists.
const CANDIDATES: usize = 10;

pub struct Catalog {
    parts: Vec<Part>,
    by_id: HashMap<String, u32>,
}

/// The parts of one conversation, each list oldest first.
#[derive(Default)]
pub struct Family<'c> {
    /// The first session, and those that continue it.
    pub main: Vec<&'c Part>,
    pub subagents: Vec<&'c Part>,
}

impl<'c> Family<'c> {
    pub fn id(&self) -> &'c str {
        &self.main[0].id
    }

    pub fn parts(&self) -> impl Iterator<Item = &'c Part> {
        self.main.iter().chain(&self.subagents).copied()
    }

    /// The title that it last had, or else how it began.
    pub fn title(&self) -> &'c str {
        let given = self.main.iter().rev().find_map(|part| part.facts.title.as_deref());
        given.or(self.main.iter().find_map(|part| part.first_prompt.as_deref())).unwrap_or_default()
    }
}

impl From<Census<'_>> for Catalog {
    fn from(census: Census) -> Self {
        Self { parts: census.parts, by_id: census.by_id }
    }
}

impl Catalog {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.since.is_some())
    }

    fn part(&self, id: &str) -> Option<&Part> {
        self.by_id
            .get(id)
            .map(|index| &self.parts[*index as usize])
            .filter(|part| part.since.is_some())
    }

    /// The first session of a part's conversation, how far up that is, and whether the way there
    /// passes a subagent.
    fn root_of<'c>(&'c self, part: &'c Part) -> (&'c Part, usize, bool) {
        let (mut way, mut is_subagent) = (vec![part], false);
        loop {
            let last = way[way.len() - 1];
            let parent = last.facts.origin().and_then(|id| self.part(id));
            match parent.map(|parent| (parent, last.facts.relation_to(&parent.facts))) {
                None | Some((_, Relation::Separate)) => return (last, way.len(), is_subagent),
                // Sessions that name each other in a circle are each a conversation.
                Some((parent, _)) if way.iter().any(|it| it.id == parent.id) => {
                    return (part, 1, false);
                }
                Some((parent, relation)) => {
                    is_subagent |= relation == Relation::Subagent;
                    way.push(parent);
                }
            }
        }
    }

    pub fn families(&self) -> Vec<Family<'_>> {
        let mut placed = Vec::from_iter(self.parts().map(|part| (self.root_of(part), part)));
        placed.sort_by(|((_, a, _), one), ((_, b, _), other)| {
            a.cmp(b).then(one.facts.started_at.total_cmp(&other.facts.started_at))
        });
        let mut families = BTreeMap::<&str, Family>::new();
        for ((root, _, is_subagent), part) in placed {
            let family = families.entry(&root.id).or_default();
            if is_subagent { &mut family.subagents } else { &mut family.main }.push(part);
        }
        families.into_values().collect()
    }

    /// The conversation that has a part with this id, or the only one with an id that starts so.
    /// `None` if none has.
    pub fn find(&self, id: &str) -> Result<Option<Family<'_>>> {
        let is_exact = self.part(id).is_some();
        let fits = |part: &Part| {
            if is_exact { part.id == id } else { !id.is_empty() && part.id.starts_with(id) }
        };
        let mut found = self.families();
        found.retain(|family| family.parts().any(fits));
        if found.len() < 2 {
            return Ok(found.pop());
        }
        let lines = found.iter().take(CANDIDATES).map(|family| {
            let part = family.parts().find(|part| fits(part)).map_or("", |part| &part.id);
            format!("\n  {}  {}", part.escape_debug(), family.title().escape_debug())
        });
        let more = if found.len() > CANDIDATES { "\n  ..." } else { "" };
        let (count, lines) = (found.len(), lines.collect::<String>());
        Err(Error::Invalid(format!(
            "{count} conversations have an id that starts with {id:?}:{lines}{more}"
        )))
    }

    pub fn require(&self, id: &str) -> Result<Family<'_>> {
        let advice = "`hermes-sidecar history list` shows the ids";
        self.find(id)?
            .ok_or_else(|| Error::NotFound(format!("there is no session {id:?} there; {advice}")))
    }
}
